"""A module as the engines see it: its contents, its calls, and its functions decoded."""
