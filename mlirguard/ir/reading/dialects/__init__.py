"""The older syntax of dialects that changed a great deal."""
