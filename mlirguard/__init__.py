"""Verifies MLIR pass pipelines."""
