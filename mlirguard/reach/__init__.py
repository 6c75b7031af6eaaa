"""Judges the blocks that never ran: what they are, and which inputs reach them. `search` loads z3."""
