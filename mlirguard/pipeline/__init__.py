"""Pipeline text, named pipelines, and running them here or in the user's own tool."""
