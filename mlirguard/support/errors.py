"""The two ways in which a check can end without a finding or a pass."""

from __future__ import annotations

from mlirguard.results import Gap, GapKind, Location


class InputError(Exception):
    """Bad input or usage: the verdict is `error`. The message names the cause."""


class RefusedModule(InputError):
    """We can read the module, but the user's tool cannot."""


class Unsupported(Exception):
    """Something could not be checked: the verdict is `unknown`. The message says what, and where."""

    def __init__(
        self,
        message: str,
        kind: GapKind = GapKind.UNSUPPORTED,
        op: str | None = None,
        location: Location | None = None,
    ) -> None:
        super().__init__(message)
        self.gap = Gap(kind, message, op, location)

    @classmethod
    def of(cls, gap: Gap) -> Unsupported:
        error = cls(gap.message)
        error.gap = gap
        return error
