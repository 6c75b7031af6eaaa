"""Inputs that aim at what the pipeline changed."""
