"""From a user's text or bytecode to a verified module."""
