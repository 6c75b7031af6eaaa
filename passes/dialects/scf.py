"""Structured control flow."""

IF, FOR = "scf.if", "scf.for"
