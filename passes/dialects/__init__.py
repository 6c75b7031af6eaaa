"""What the repair knows of single ops, beyond the table: a module a dialect."""
