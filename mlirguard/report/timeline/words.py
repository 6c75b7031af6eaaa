"""What the two pictures of a timeline say in words."""

from __future__ import annotations

from mlirguard.flow.timeline import Crossing, Lifetime, Timeline
from mlirguard.support.wording import counted


def printable(text: str, width: int | None = None) -> str:
    """The user's text without control characters, and no wider than `width`."""
    text = "".join(character if character.isprintable() else "?" for character in text)
    return text if width is None or len(text) <= width else text[: width - 2] + ".."


def size_text(size: int | None) -> str:
    if size is None:
        return "dynamic"
    amount = float(size)
    for unit in ("B", "KiB", "MiB", "GiB"):
        if amount < 1024 or unit == "GiB":
            break
        amount /= 1024
    return f"{amount:.1f}".removesuffix(".0") + " " + unit


def place_text(buffer: Lifetime) -> str:
    return f"line {buffer.location.line}" if buffer.location else ""


def order_text(timeline: Timeline) -> str:
    count = len(timeline.crossings)
    return f"{counted(count, 'free')} out of order" if count else "no free out of order"


def memory_text(timeline: Timeline) -> str:
    text = f"pool peak {size_text(timeline.peak_bytes)}, lower bound {size_text(timeline.lower_bound_bytes)}"
    return text if timeline.is_static else f"{text}, without the dynamic sizes"


def crossing_text(timeline: Timeline, crossing: Crossing) -> str:
    if crossing.older == crossing.newer:
        return "freed under the next iteration's"
    return f"freed under {printable(timeline.buffers[crossing.newer].name, 24)}"


def fate_text(buffer: Lifetime) -> str:
    """For a buffer that the pool does not get back; else nothing."""
    if buffer.pooled:
        return "never freed" if buffer.freed is None else ""
    return "heap: a result" if buffer.freed is None else "heap"
