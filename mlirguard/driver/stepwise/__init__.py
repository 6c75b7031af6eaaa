"""Judges each op of the source on the compiled code's own intermediate values.

Nothing says which buffer holds which value, so they are paired by their contents.
"""
