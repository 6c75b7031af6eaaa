"""Descriptions of the user's dialects, and the rewriting into upstream ops that serves every engine."""
