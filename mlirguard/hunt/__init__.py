"""Finds the faults of a pipeline with programs of its own making."""
