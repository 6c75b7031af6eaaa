"""Names the pass that brought a fault in."""
