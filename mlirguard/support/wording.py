"""Numbers and lists as messages say them."""

from __future__ import annotations

import re
from collections.abc import Sequence


def counted(count: float, noun: str) -> str:
    return f"{int(count):,} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[str], conjunction: str = "and") -> str:
    return f"{', '.join(items[:-1])} {conjunction} {items[-1]}" if len(items) > 1 else "".join(items)


def nearest(word: str, choices: Sequence[str]) -> str:
    """The end of a message about a wrong word."""
    import difflib

    close = difflib.get_close_matches(word, choices, 1, cutoff=0.5)
    return f"; did you mean '{close[0]}'?" if close else f"; the choices are {', '.join(choices)}"


def inert(text: str) -> str:
    """GitHub Actions obeys a line of a log that starts with `::`, and `##[` anywhere in one."""
    return re.sub(r"(?m)^([^\S\n]*)::", r"\1\\::", text).replace("##[", "##\\[")
