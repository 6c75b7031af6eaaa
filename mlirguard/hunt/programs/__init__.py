"""Random programs: written a statement at a time, or mutated from the user's."""
