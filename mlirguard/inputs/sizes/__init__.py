"""Dynamic sizes and integer scalars that fit together."""
