"""Judges compiled results against the source's."""
