"""Chooses the accesses that the runtime must watch for races: those that their indices do not clear."""
