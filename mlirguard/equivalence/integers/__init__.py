"""Proves integers, indices and conditions equal: the reference runs on terms, and z3 compares them."""
