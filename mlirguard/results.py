"""Verdicts, rules and findings: plain records that cross processes and turn into JSON."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import Enum
from typing import Any, Literal


class _Text(str, Enum):
    def __str__(self) -> str:
        return str(self.value)


class Verdict(_Text):
    """Listed from the mildest to the most severe."""

    PASS = "pass"
    UNKNOWN = "unknown"
    ERROR = "error"
    FAIL = "fail"

    @property
    def exit_status(self) -> int:
        return {"pass": 0, "fail": 1, "error": 2, "unknown": 3}[self.value]


def overall(verdicts: Iterable[Verdict]) -> Verdict:
    """A found bug outranks a gap, and checking nothing proves nothing."""
    return max(verdicts, key=list(Verdict).index, default=Verdict.ERROR)


class Status(_Text):
    """How one stage ended."""

    PASS = "pass"
    FAIL = "fail"
    UNKNOWN = "unknown"
    SKIPPED = "skipped"


class Stage(_Text):
    PIPELINE = "pipeline"
    STATIC = "static"
    EXECUTE = "execute"
    COMPARE = "compare"


CHECK_STAGES = (Stage.STATIC, Stage.EXECUTE, Stage.COMPARE)


class Rule(_Text):
    LIFO_ORDER = "lifo-order"
    LEAK = "leak"
    DOUBLE_FREE = "double-free"
    USE_AFTER_FREE = "use-after-free"
    INVALID_FREE = "invalid-free"
    OUT_OF_BOUNDS = "out-of-bounds"
    UNINITIALIZED_READ = "uninitialized-read"
    READ_ONLY_WRITE = "read-only-write"
    LAYOUT = "layout"
    MISMATCH = "mismatch"
    CRASH = "crash"
    RACE = "race"
    BROKEN_PROMISE = "broken-promise"
    STACK_GROWTH = "stack-growth"
    PASS_FAILED = "pass-failed"
    PASS_CRASH = "pass-crash"
    INVALID_IR = "invalid-ir"
    UNDEFINED_SOURCE = "undefined-source"
    # Of the gate, and of --verify-diagnostics.
    POOL_BUDGET = "pool-budget"
    EXPECTATION = "expectation"


LIFETIME_RULES = frozenset(
    {Rule.LIFO_ORDER, Rule.LEAK, Rule.DOUBLE_FREE, Rule.USE_AFTER_FREE, Rule.INVALID_FREE}
)
# Frees may be missing or out of order until a later pass has run.
MENDABLE_RULES = frozenset({Rule.LEAK, Rule.LIFO_ORDER})


class Pool(_Text):
    """What the runtime's allocator demands."""

    LIFO = "lifo"
    STRICT = "strict"
    NONE = "none"


@dataclass(frozen=True)
class Location:
    """A place in a file. `text` is that line, so that a report needs no access to the file."""

    file: str
    line: int
    column: int
    text: str = field(default="", compare=False)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}:{self.column}"


@dataclass(frozen=True)
class Note:
    message: str
    location: Location | None = None
    # Another fault like the finding's own, or the command that repeats its run.
    kind: Literal["alike", "command"] | None = None


@dataclass(frozen=True)
class Member:
    """One of the faults that a finding groups: the places of its buffers and ops."""

    places: tuple[Location | None, ...]
    buffer_type: str = ""


@dataclass(frozen=True)
class Finding:
    """One fault. `allocation` is where the buffer concerned was allocated, if there is one."""

    rule: Rule
    stage: Stage
    message: str
    location: Location | None = None
    notes: tuple[Note, ...] = ()
    allocation: Location | None = None
    pass_name: str | None = None
    inner_pass: str | None = None
    diff: str | None = None
    # The kind of input on which a run showed it.
    input_kind: str | None = None
    # Figures for machines and pictures, as JSON values. Their keys are not part of the contract.
    details: dict[str, Any] = field(default_factory=dict, compare=False)
    # Each fault of a group, which a baseline knows singly.
    members: tuple[Member, ...] = field(default=(), compare=False, repr=False)


class InputKind(_Text):
    """A kind of generated input."""

    EXACT = "exact"
    FRACTIONAL = "fractional"
    SPECIAL = "special"
    # These aim at what the pipeline changed.
    SIZES = "sizes"
    ROWS = "rows"
    THRESHOLD = "threshold"
    EXTREME = "extreme"
    EXHAUSTIVE = "exhaustive"
    REACHING = "reaching"
    SECOND_CALL = "second-call"
    ALIASED = "aliased"
    # Where a proof of equal values failed.
    PROOF = "proof"


class GapKind(_Text):
    """Why something went unchecked."""

    UNKNOWN_OP = "unknown-op"
    # A type, a layout or a use of a known op.
    UNSUPPORTED = "unsupported"
    # The proof can neither rule a fault out nor show it.
    UNDECIDED = "undecided"
    # A limit on work or size, which is the same on every machine.
    LIMIT = "limit"
    NO_VALID_INPUTS = "no-valid-inputs"
    NOTHING_TO_COMPARE = "nothing-to-compare"
    BLUNT_COMPARISON = "blunt-comparison"
    IGNORED_FAULT = "ignored-fault"
    # The pipeline added code that no input reached, and that some input may.
    NEVER_RAN = "never-ran"
    # What mlirguard itself does to run a module, such as finishing or lowering it, did not work.
    OWN_STEP = "own-step"
    # Time or memory ran out.
    RESOURCES = "resources"
    # A tool, a library or a folder is missing or broken.
    SET_UP = "set-up"
    INTERNAL_ERROR = "internal-error"


@dataclass(frozen=True)
class Gap:
    """Something that could not be checked. `op` names the op in the way, if there is one."""

    kind: GapKind
    message: str
    op: str | None = None
    location: Location | None = None
    # The pass that ran out of time or memory, and whether it was time.
    pass_name: str | None = field(default=None, compare=False)
    pass_timed_out: bool = field(default=False, compare=False)

    @property
    def transient(self) -> bool:
        """Another run on the same files may well not have this gap."""
        return self.kind in (GapKind.RESOURCES, GapKind.SET_UP, GapKind.INTERNAL_ERROR)


@dataclass(frozen=True)
class HeapSite:
    """An allocation that the pool, and so the proof of order, leaves out."""

    name: str
    reason: str
    location: Location | None = None


@dataclass
class Result:
    """The check of one entry function under one pipeline."""

    file: str
    entry: str | None = None
    pipeline: str | None = None
    verdict: Verdict = Verdict.UNKNOWN
    stages: dict[Stage, Status] = field(default_factory=lambda: dict.fromkeys(CHECK_STAGES, Status.SKIPPED))
    findings: list[Finding] = field(default_factory=list)
    gaps: list[Gap] = field(default_factory=list)
    # Why the input or the options were refused.
    errors: list[str] = field(default_factory=list)
    # What the stages took for granted.
    assumptions: list[str] = field(default_factory=list)
    # How the outputs were shown to equal the source's, if they were.
    values: Literal["proved", "tested"] | None = None
    # With `proved`, just what was proved. With `tested`, what stood in the way.
    proof: str | None = None
    heap_sites: list[HeapSite] = field(default_factory=list)
    input_kinds: list[str] = field(default_factory=list)
    # What was done to the module on the way: upgrades, lowerings, repairs.
    notes: list[str] = field(default_factory=list)
    # What each stage established, in a line.
    summaries: dict[Stage, str] = field(default_factory=dict)
    # pool_peak_bytes, lower_bound_bytes, frees_moved, runs, values_compared, max_error, ...
    metrics: dict[str, float] = field(default_factory=dict)
    # CPU seconds by step.
    timings: dict[str, float] = field(default_factory=dict)
    # Why the module could not be read, with the places.
    diagnostics: list[Note] = field(default_factory=list)
    # The first line of this module in a file that `// -----` splits, else None.
    chunk_line: int | None = None
    # What kept blame from naming a pass. It has no part in the verdict.
    blame_gaps: list[Gap] = field(default_factory=list)
    # What the check of the whole file read, where that was traced: see `support/tracing.py`.
    reads: tuple[Any, ...] = field(default=(), compare=False, repr=False)

    @property
    def reasons(self) -> list[str]:
        return [*(gap.message for gap in self.gaps), *self.errors]

    @property
    def is_repeatable(self) -> bool:
        """Another check of the same files would say the same."""
        return not (
            self.verdict == Verdict.ERROR
            or any(gap.transient for gap in (*self.gaps, *self.blame_gaps))
            or any(finding.rule in (Rule.CRASH, Rule.PASS_CRASH) for finding in self.findings)
        )


@dataclass
class Report:
    results: list[Result]

    @property
    def verdict(self) -> Verdict:
        return overall(result.verdict for result in self.results)

    @property
    def findings(self) -> list[Finding]:
        return [finding for result in self.results for finding in result.findings]
