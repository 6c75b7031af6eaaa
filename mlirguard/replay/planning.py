"""The checks that lit tests ask for, and what they leave out."""

from __future__ import annotations

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import field, replace
from pathlib import Path

from mlirguard.driver.job import Job
from mlirguard.driver.options import Options
from mlirguard.ir.reading import text as mlir_text
from mlirguard.replay.calls import Chain, chains_of
from mlirguard.replay.run_lines import pipes_of
from mlirguard.results import Gap, GapKind
from mlirguard.support import files
from mlirguard.support.errors import InputError
from mlirguard.support.records import dataclass


@dataclass
class Plan:
    jobs: list[Job] = field(default_factory=list)
    # How many there are of each thing, such as a module, and why.
    skipped: Counter[tuple[str, str]] = field(default_factory=Counter)


def tests_in(paths: Iterable[str]) -> Iterator[str]:
    """A folder stands for its .mlir files, but for those in `Inputs`, which lit suites leave out."""
    for path in paths:
        if not os.path.isdir(path):
            yield path
            continue
        found = [each for each in Path(path).rglob("*.mlir") if "Inputs" not in each.relative_to(path).parts]
        if not found:
            raise InputError(f"{path}: holds no .mlir file")
        yield from map(str, sorted(found))


def plan_of(tests: Iterable[str], options: Options) -> Plan:
    """Checking nothing proves nothing, so if all is skipped, each test gives `unknown`."""
    plan, options = Plan(), replace(options, only_new=True)
    tests = list(dict.fromkeys(tests))
    for test in tests:
        try:
            plan.jobs += _jobs_of(test, options, plan.skipped)
        except InputError as error:
            plan.jobs.append(Job(test, options, refusal=str(error)))
    if not plan.jobs:
        gap = Gap(GapKind.NOTHING_TO_COMPARE, "no RUN line runs a pass on a module that is to compile")
        plan.jobs = [Job(test, options, refusal=gap) for test in tests]
    return plan


def _jobs_of(test: str, options: Options, skipped: Counter[tuple[str, str]]) -> list[Job]:
    text = _text_of(test, options)
    if re.search(r"\bXFAIL:\s*\*", text):
        skipped["test", "marked XFAIL"] += 1
        return []
    # RUN lines that differ only in their FileCheck prefixes ask for the same check.
    chains = list(dict.fromkeys(chains_of(pipes_of(text, test), options.opt)))
    if not chains:
        skipped["test", "with no call of an opt tool"] += 1
    jobs = []
    for chain in chains:
        if chain.must_fail:
            skipped["call", "meant to fail"] += 1
        elif not chain.passes:
            skipped["call", "with no pass"] += 1
        elif chain.obstacle:
            gap = Gap(GapKind.UNSUPPORTED, f"a RUN line cannot be replayed: {chain.obstacle}")
            jobs.append(Job(test, replace(options, pipeline=chain.pipeline), refusal=gap))
        elif _has_work(chain, text if chain.file == test else _text_of(chain.file, options), skipped):
            arguments = (*chain.arguments, *options.opt_arg)
            chosen = replace(options, opt=chain.tool, opt_arg=arguments, pipeline=chain.pipeline)
            jobs.append(Job(chain.file, replace(chosen, split_input_file=chain.splits)))
    return jobs


def _has_work(chain: Chain, text: str, skipped: Counter[tuple[str, str]]) -> bool:
    modules = [chunk.text for chunk in mlir_text.split(text)] if chain.splits else [text]
    invalid = sum(map(mlir_text.expects_error, modules))
    skipped["module", "with an expected error"] += invalid
    return invalid < len(modules)


def _text_of(path: str, options: Options) -> str:
    data = files.read_bytes(path, options.max_file_bytes, "--max-file-bytes")
    return "" if data.startswith(mlir_text.BYTECODE_MAGIC) else files.decode(data, path)
