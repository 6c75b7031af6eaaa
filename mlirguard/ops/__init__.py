"""The table of what each op is."""
