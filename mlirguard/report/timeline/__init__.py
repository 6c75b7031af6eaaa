"""Pictures of the buffers' lifetimes."""
