"""Words a race: both accesses, and the iterations, threads or tasks that made them."""

from __future__ import annotations

from typing import NamedTuple

from mlirguard import runtime
from mlirguard.jit.guards.sites import Site, Sites
from mlirguard.results import Note
from mlirguard.runtime import Watch


class _Place(NamedTuple):
    site: Site
    indices: tuple[int, ...]

    def __str__(self) -> str:
        shown = str(self.indices[0]) if len(self.indices) == 1 else str(self.indices)
        return f"{self.site.text or 'task'} {shown}"


def _places(sites: Sites, which: int) -> list[_Place]:
    """From the outermost."""
    found = runtime.whereabouts()[which]
    places = reversed(found.places[: found.count])
    return [_Place(sites.records[place.site], tuple(place.indices[: place.rank])) for place in places]


def _access(site: Site, writes: int, places: list[_Place], what: str) -> str:
    verb = "atomically accesses" if site.watch is Watch.ATOMIC else "writes" if writes else "reads"
    where = f"in {', '.join(map(str, places))}" if places else "outside of any task"
    return f"{site.op_name} {verb} {what} {where}"


def word_race(
    sites: Sites, later: Site, earlier: Site | None, buffer: str, values: list[int]
) -> tuple[str, list[Note]]:
    byte, size, writes, other_writes = values[:4]
    element, here, there = f"element {byte // size} of {buffer}", _places(sites, 0), _places(sites, 1)
    if earlier is None:
        message = f"{_access(later, writes, here, element)}, which nothing waits for before the entry returns"
        return message, [Note("the task starts here", place.site.place) for place in here[:1]]
    message = (
        f"{_access(earlier, other_writes, there, element)}, and {_access(later, writes, here, 'it')}; "
        "nothing orders the two"
    )
    notes = [Note("the other access is here", earlier.place)] * (earlier.place != later.place)
    parted = next((p for i, p in enumerate(here) if there[i : i + 1] != [p]), there[-1] if there else None)
    if parted is not None and parted.site.place not in (None, later.place, earlier.place):
        notes.append(Note(f"{parted} starts here", parted.site.place))
    return message, notes
