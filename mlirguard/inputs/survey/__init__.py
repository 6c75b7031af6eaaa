"""What a function does with its arguments."""
