"""Ways to evaluate many iterations at once, with the meaning of the plain loops."""
