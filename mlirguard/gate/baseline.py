"""What a corpus is known to have wrong, and how new results stand against that."""

from __future__ import annotations

import functools
import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import field

from mlirguard.gate.config import Check
from mlirguard.gate.records import FirstFormatRecord, Record
from mlirguard.report.outcome import Outcome, Standing
from mlirguard.results import GapKind, Result, Verdict
from mlirguard.support import files
from mlirguard.support.errors import InputError
from mlirguard.support.records import dataclass

VERSION = 2
_FORMATS: dict[int, type[Record | FirstFormatRecord]] = {1: FirstFormatRecord, 2: Record}


@dataclass
class Baseline:
    # By module and pipeline, and then by entry: `#2` and so on follow a name that a split file has
    # several of, and a module with no entry has the empty name.
    records: dict[tuple[str, str], dict[str, Record | FirstFormatRecord]] = field(default_factory=dict)
    version: int = VERSION

    @classmethod
    def read(cls, path: str) -> Baseline:
        """Empty if there is no such file."""
        if not os.path.exists(path):
            return cls()
        text = files.read_text(path)
        records: dict[tuple[str, str], dict[str, Record | FirstFormatRecord]] = defaultdict(dict)
        try:
            document = json.loads(text)
            if (version := document["version"]) not in _FORMATS:
                raise InputError(f"{path}: has version {version}, and this mlirguard reads up to {VERSION}")
            for row in document["results"]:
                records[row["module"], row["pipeline"]][row["entry"]] = _FORMATS[version].from_json(row)
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
            raise InputError(f"{path}: is not a baseline of mlirguard ({error!r:.100})") from None
        return cls(dict(records), version)

    def judge(self, check: Check, results: Sequence[Result], cached: bool) -> Outcome:
        records = self.records.get((check.module, check.label), {})
        outcome = Outcome([], is_gate=True)
        for entry, result in _named(results):
            record = records.get(entry)
            difference = (record or Record()).compared_with(result)
            standing = Standing(result, result.verdict, difference.known, cached=cached)
            outcome.standings.append(standing)
            if standing.new_findings:
                standing.remark = "; ".join(difference.remarks)
            elif not difference.unchecked:
                standing.verdict = Verdict.PASS
                title = _title(check.module, check.label, entry)
                outcome.fixed += [f"{title}: {fixed}" for fixed in difference.fixed]
            elif record or (records and not entry):
                # A module that gave no entry at all stands for each of the entries that it had.
                earlier = [record] if record else records.values()
                is_lost = any(before.expects_all_checked for before in earlier)
                standing.verdict = Verdict.ERROR if result.verdict == Verdict.ERROR else Verdict.FAIL
                standing.remark = (
                    "the baseline has this checked in full, and now it is not"
                    if is_lost
                    else difference.unchecked
                )
        if all(result.entry for result in results):
            gone = records.keys() - {"", *dict(_named(results))}
            outcome.gone = [_title(check.module, check.label, entry) for entry in sorted(gone)]
        return outcome

    def gone_from(self, checks: Iterable[Check]) -> list[str]:
        """The modules, and the pipelines of a module, that it knows and `checks` lack."""
        gone = self.records.keys() - {(check.module, check.label) for check in checks}
        return sorted(_title(module, pipeline) for module, pipeline in gone)


def write(path: str, checked: Iterable[tuple[Check, Sequence[Result]]]) -> None:
    """A line for each result and for each fault, which keeps diffs and merges small."""
    rows = {}
    for check, results in checked:
        for entry, result in _named(results):
            if broken := _broken_set_up(check, result):
                where = _title(check.module, check.label, entry)
                raise InputError(f"{path} is not written, since the set-up is broken for {where}: {broken}")
            record = Record.of(result)
            head = {"module": check.module, "pipeline": check.label, "entry": entry, "gaps": record.blanks}
            faults = ",".join(f"\n  {json.dumps(fault.to_json())}" for fault in record.faults)
            rows[check.module, check.label, entry] = f'{json.dumps(head)[:-1]}, "faults": [{faults}]}}'
    body = ",\n".join(rows[key] for key in sorted(rows))
    files.write_whole(path, f'{{"version": {VERSION}, "results": [\n{body}\n]}}\n')


def _broken_set_up(check: Check, result: Result) -> str | None:
    """Of the errors, only what is wrong inside the module is the corpus's own."""
    for gap in result.gaps:
        if gap.kind == GapKind.SET_UP:
            return gap.message
    for error in result.errors:
        is_of_module = result.diagnostics or error.startswith(f"{result.file}:")
        if not is_of_module or check.job.is_pytorch or not os.access(check.job.path, os.R_OK):
            return error
        options = check.job.options
        if options.opt and not _answers(options.opt, options.opt_arg):
            return f"{options.opt} cannot even read an empty module"
    return None


@functools.cache
def _answers(program: str, arguments: tuple[str, ...]) -> bool:
    from mlirguard.pipeline.external import Tool

    return Tool(program, arguments).reprint("") is not None


def _named(results: Sequence[Result]) -> Iterator[tuple[str, Result]]:
    seen: Counter[str | None] = Counter()
    for result in results:
        seen[result.entry] += 1
        yield (result.entry or "") + (f"#{seen[result.entry]}" if seen[result.entry] > 1 else ""), result


def _title(module: str, pipeline: str, entry: str = "") -> str:
    return f"{module}{f' @{entry}' if entry else ''} (pipeline {pipeline})"
