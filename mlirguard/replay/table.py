"""The end of a replay: what became of each pass, and what would let more be checked."""

from __future__ import annotations

import contextlib
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from mlirguard.pipeline import syntax
from mlirguard.replay.planning import Plan
from mlirguard.report.text import printable
from mlirguard.results import GapKind, Result, Verdict
from mlirguard.support.errors import InputError
from mlirguard.support.wording import counted

_MOST_OPS = 10


def render(results: Sequence[Result], plan: Plan) -> str:
    lines = [*_by_pass(results), *_ops_in_the_way(results)]
    if skipped := [f"{counted(n, thing)} {why}" for (thing, why), n in plan.skipped.items() if n]:
        lines += ["", f"skipped: {', '.join(skipped)}"]
    return "\n".join(map(printable, lines))


def _by_pass(results: Sequence[Result]) -> Iterator[str]:
    groups: dict[str, list[Result]] = defaultdict(list)
    for result in results:
        for name in _passes(result):
            groups[name].append(result)
    width = max(map(len, ["pass", *groups]))
    yield ""
    yield f"{'pass':{width}}  checked  failed  not checked  why"
    for name, group in sorted(groups.items()):
        undecided = [result for result in group if result.verdict in (Verdict.UNKNOWN, Verdict.ERROR)]
        failed = sum(any(finding.pass_name in (name, None) for finding in each.findings) for each in group)
        why = ", ".join(f"{n} {cause}" for cause, n in Counter(map(_cause, undecided)).most_common())
        checked = len(group) - len(undecided)
        yield f"{name:{width}}  {checked:7}  {failed:6}  {len(undecided):11}  {why}".rstrip()


def _passes(result: Result) -> list[str]:
    with contextlib.suppress(InputError):
        if names := [element.name for element in syntax.parse(result.pipeline or "")]:
            return list(dict.fromkeys(names))
    return ["(none)"]


def _cause(result: Result) -> str:
    return "error" if result.verdict == Verdict.ERROR else str(result.gaps[0].kind)


def _ops_in_the_way(results: Sequence[Result]) -> Iterator[str]:
    blocked = [
        {gap.op for gap in result.gaps if gap.kind == GapKind.UNKNOWN_OP and gap.op}
        for result in results
        if result.verdict == Verdict.UNKNOWN
    ]
    if counts := Counter(op for names in blocked for op in sorted(names)).most_common(_MOST_OPS):
        yield ""
        yield "Describing these ops (see --load) would decide the most cases:"
        yield from (f"  {count:5}  {op}" for op, count in counts)
