"""Adds up what the comparisons of one entry covered, and says whether they could have seen an error."""

from __future__ import annotations

import math
from typing import NamedTuple

from mlirguard.compare.closeness import Agreement
from mlirguard.results import Gap, GapKind
from mlirguard.support.wording import counted

# An output that could have been wrong by this share of its size, unseen, was not checked.
_BLUNT = 0.5
_RUNGS = {2: "needed the written order", 3: "needed the rounding noise"}


class Conclusion(NamedTuple):
    """What the comparisons so far are worth. With `gaps`, they could not have seen an error."""

    gaps: list[Gap]
    assumptions: list[str]
    summary: str
    metrics: dict[str, float]


class Tally:
    def __init__(self) -> None:
        self.rung = 1
        self.assumptions: dict[str, None] = {}
        self._runs = 0
        self._compared = self._aimed = 0
        self._largest_error = 0.0
        # Among values that the function computed: those that show something, and NaN from generated inputs.
        self._telling = 0
        self._nans = 0
        # For each output, the finest resolution of any run on ordinary values.
        self._resolutions: dict[str, float] = {}
        # Outputs that met a fixed tolerance. Where that is wide, it is the user's choice.
        self._settled: set[str] = set()

    def add_run(self) -> None:
        self._runs += 1

    def add(self, name: str, agreement: Agreement, is_generated: bool, is_computed: bool = True) -> None:
        self._compared += agreement.compared
        self._largest_error = max(self._largest_error, agreement.largest_error)
        nans = agreement.nans if is_generated else 0
        if is_computed:
            self._nans += nans
            self._telling += agreement.compared - nans
        if agreement.compared > nans or math.isinf(agreement.resolution):
            self._resolutions[name] = min(self._resolutions.get(name, math.inf), agreement.resolution)
            if not agreement.is_noisy:
                self._settled.add(name)

    def add_aimed(self, agreement: Agreement) -> None:
        """Rows of zeros or huge values can agree where ordinary ones would not, so they vouch for nothing."""
        self._aimed += agreement.compared

    def add_shape(self) -> None:
        """An empty result of the user's own inputs: its shape is all there is to check."""
        self._telling += 1

    def conclusion(self) -> Conclusion:
        gaps = [
            Gap(
                GapKind.BLUNT_COMPARISON,
                f"the comparison of {name} is too blunt: rounding alone can move it by "
                f"{_percent(resolution) + ' of' if math.isfinite(resolution) else 'more than'} its size; "
                "give --inputs on which it is well conditioned, or --rtol and --atol",
            )
            for name, resolution in self._resolutions.items()
            if resolution >= _BLUNT and name not in self._settled
        ]
        if self._nans and not self._telling:
            message = "the generated inputs gave nothing but NaN; give --inputs, or --range"
            gaps = [Gap(GapKind.NO_VALID_INPUTS, message)]
        elif not self._compared and not self._telling and not gaps:
            gaps = [
                Gap(
                    GapKind.NOTHING_TO_COMPARE,
                    "the comparison is empty: the function gives no defined value to compare",
                )
            ]
        resolution = max(self._resolutions.values(), default=0.0)
        compared = self._compared + self._aimed
        metrics = {"values_compared": compared, "max_error": self._largest_error, "rung": self.rung}
        if math.isfinite(resolution):
            metrics["resolution"] = resolution
        return Conclusion(gaps, list(self.assumptions), self._summary(resolution), metrics)

    def _summary(self, resolution: float) -> str:
        parts = [f"{counted(self._compared + self._aimed, 'value')} compared in {counted(self._runs, 'run')}"]
        parts.append(f"largest error {self._largest_error:.3g}")
        if not resolution:
            parts.append("any difference would show")
        elif math.isfinite(resolution):
            parts.append(f"an error of {_percent(resolution)} would show")
        return ", ".join(parts) + (f" ({_RUNGS[self.rung]})" if self.rung in _RUNGS else "")


def _percent(share: float) -> str:
    if share >= 0.1:
        return f"{share:.0%}"
    return f"{100 * share:.2g}%" if share >= 1e-3 else f"{share:.1g} of a value"
