"""Turns the RUN lines of existing lit tests into checks."""
