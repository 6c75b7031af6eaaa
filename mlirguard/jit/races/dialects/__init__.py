"""What the ops mean that compute indices and make views."""
