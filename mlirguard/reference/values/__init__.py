"""What the reference computes with."""
