"""What the proof computes with: conditions, symbolic values, and the buffers of every path at once."""
