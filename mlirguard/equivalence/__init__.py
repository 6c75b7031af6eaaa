"""Proofs that a compiled form computes what its source does, for all values of the arguments."""
