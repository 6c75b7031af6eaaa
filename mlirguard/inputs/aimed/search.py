"""Has the reference vouch for each aimed input."""

from __future__ import annotations

from collections.abc import Iterator

from mlirguard.inputs.aimed.candidates import Aim
from mlirguard.inputs.aimed.long_rows import deciding_at_seams, overflowing_rows
from mlirguard.inputs.aimed.rows import structured_rows
from mlirguard.inputs.aimed.screening import enumerated_suspects, extreme_suspects
from mlirguard.inputs.aimed.sizes import edge_sizes, large_counts
from mlirguard.inputs.aimed.values import (
    all_values,
    extreme_values,
    one_threshold_throughout,
    threshold_values,
)
from mlirguard.ir.evaluation import Arithmetic, Evaluator, UndefinedBehaviour
from mlirguard.model.trial import Trial
from mlirguard.results import InputKind
from mlirguard.support.errors import Unsupported
from mlirguard.support.patience import Endless, patience

# The plainest first, since the first fault ends the runs.
_SOURCES = (
    (InputKind.SIZES, edge_sizes),
    (InputKind.ROWS, structured_rows),
    (InputKind.ROWS, deciding_at_seams),
    (InputKind.EXTREME, overflowing_rows),
    (InputKind.EXHAUSTIVE, enumerated_suspects),
    (InputKind.EXTREME, extreme_suspects),
    (InputKind.THRESHOLD, threshold_values),
    (InputKind.THRESHOLD, one_threshold_throughout),
    (InputKind.EXTREME, extreme_values),
    (InputKind.EXTREME, large_counts),
    (InputKind.EXHAUSTIVE, all_values),
)
# A count that is negative or huge can keep a loop going for ever. In CPU seconds, and in ordinary runs.
_PATIENCE, _PATIENCE_IN_RUNS = 0.5, 8
_MOST_ENDLESS = 2
# A cost is only estimated beforehand. A kind ends once the reference has counted this much work for it.
_MOST_WORK = 2e9


def aimed_trials(aim: Aim, evaluator: Evaluator, ordinary_seconds: float) -> Iterator[Trial]:
    """Those on which the source is defined. `ordinary_seconds` is the longest that a planned trial took."""
    for kind, source in _SOURCES:
        endless, work = 0, 0.0
        for arguments, label in () if kind in aim.drawer.options.skipped else source(aim):
            try:
                with patience(_PATIENCE + _PATIENCE_IN_RUNS * ordinary_seconds):
                    expected = evaluator(arguments, Arithmetic())
            except (UndefinedBehaviour, Unsupported, MemoryError):
                continue
            except Endless:
                if (endless := endless + 1) == _MOST_ENDLESS:
                    break
                continue
            yield Trial(arguments, (kind.value,), label, expected)
            if (work := work + expected.work) > _MOST_WORK:
                break
