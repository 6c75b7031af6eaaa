"""Judges a log of `--mlir-print-ir-after-all`, with no compiler at hand."""
