"""What ops mean to the search for inputs that reach a block."""
