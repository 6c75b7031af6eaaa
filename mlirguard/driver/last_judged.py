"""Where a pipeline's output cannot be judged, finds the last pass whose output can."""

from __future__ import annotations

import bisect
import functools
from collections.abc import Iterable
from dataclasses import replace

from mlirguard.driver import compiling
from mlirguard.driver.novelty import judge_news
from mlirguard.driver.options import Options
from mlirguard.driver.sources import Source, tool_of
from mlirguard.driver.stages.plan import planned_stages
from mlirguard.driver.stages.subject import Subject
from mlirguard.driver.supervision import Watch
from mlirguard.driver.verdict import fold
from mlirguard.ir.symbols import functions, signature
from mlirguard.ir.types import element_type
from mlirguard.model import modules
from mlirguard.ops import Role
from mlirguard.pipeline import loading, runner
from mlirguard.pipeline.snapshot import PassFault, Snapshot
from mlirguard.results import MENDABLE_RULES, Gap, GapKind, Result, Verdict
from mlirguard.support import worker
from mlirguard.support.errors import InputError, Unsupported

# A later pass may have brought these in. The others are about the source, or about resources.
_OF_THE_OUTPUT = (GapKind.UNKNOWN_OP, GapKind.UNSUPPORTED, GapKind.OWN_STEP)


def notes_on_last_judged(
    watch: Watch, gaps: Iterable[Gap], entry: str, source: Source, options: Options
) -> list[str]:
    """Only a note, since the passes of a composite may do something else when they run one by one."""
    is_wanted = options.pipeline and options.full_blame and any(gap.kind in _OF_THE_OUTPUT for gap in gaps)
    if not is_wanted or not _can_be_judged(source.linalg, entry, source):
        return []
    blank = Result(watch.result.file)
    watch.restart_clock()
    try:
        return worker.run(lambda: _search(blank, entry, source, options), options.timeout)
    except (worker.Stopped, Unsupported, InputError):
        return []


def _search(blank: Result, entry: str, source: Source, options: Options) -> list[str]:
    outer = runner.steps_of(loading.load(options.pipeline or "none").elements, tool_of(options))
    steps = [inner for step in outer for inner in step.inner()]
    start = compiling.starting_point(source, outer)

    @functools.cache
    def after(count: int) -> Snapshot | None:
        try:
            output = runner.run(start, steps[:count], options.timeout)
            if isinstance(output, PassFault) or compiling.is_lowering_to_llvm(output, start):
                return None
            output = source.like_standard(compiling.without_schedules(output)).snapshot
        except Unsupported:
            return None
        return output if _can_be_judged(output, entry, source) else None

    count = bisect.bisect_left(range(1, len(steps)), True, key=lambda count: after(count) is None)
    if not count or (output := after(count)) is None:
        return []
    result = _judged(blank, entry, source, output, replace(options, ignore=options.ignore | MENDABLE_RULES))
    place = f"up to and including {steps[count - 1].element.name}, pass {count} of {len(steps)}"
    if result.verdict == Verdict.PASS:
        return [f"the output could be judged {place}, and passes there"]
    return [
        f"the output could be judged {place}, and fails there: {f.message} [{f.rule}]"
        for f in result.findings[:1]
    ]


def _can_be_judged(snapshot: Snapshot, entry: str, source: Source) -> bool:
    """A quick guess, by its ops and its signature."""
    if entry not in functions(snapshot.module):
        return False
    before, now = (signature(functions(each.module)[entry]).arguments for each in (source.linalg, snapshot))
    is_alike = all(
        (element_type(old), getattr(old, "shape", ())) == (element_type(new), getattr(new, "shape", ()))
        for old, new in zip(before, now, strict=False)
    )
    return is_alike and not modules.contents(modules.only_entry(snapshot.module, entry)).having(Role.UNKNOWN)


def _judged(blank: Result, entry: str, source: Source, output: Snapshot, options: Options) -> Result:
    compilation = compiling.compiled_elsewhere(source.linalg, output, options.timeout)
    assert compilation.form is not None
    watch = Watch(blank, options.timeout, aside=True)
    judged = judge_news(Subject.of(source.linalg, entry, compilation.form, options, watch), compilation)
    return fold(blank, judged.reports, planned_stages(options))
