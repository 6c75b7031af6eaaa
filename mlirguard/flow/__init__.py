"""Where buffers flow and when they live, for the repair and for pictures."""
