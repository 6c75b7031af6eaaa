"""Questions about integers of fixed width, put to z3. Importing a module here loads z3, so do it late."""
