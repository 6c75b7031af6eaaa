"""Calls a compiled entry, and reads what it left."""
