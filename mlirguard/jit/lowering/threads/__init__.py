"""Turns OpenMP, async and GPU code into loops and calls to the runtime's logical threads."""
