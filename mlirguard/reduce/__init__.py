"""Shrinks a failing case: strategies propose, and one predicate decides."""
