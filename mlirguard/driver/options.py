"""Everything that a check can be told."""

from __future__ import annotations

import operator
import os
import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import field, fields
from typing import Any

from mlirguard.results import InputKind, Pool, Rule
from mlirguard.support.errors import InputError
from mlirguard.support.records import dataclass
from mlirguard.support.wording import nearest


@dataclass(frozen=True)
class Options:
    """A field has the name of its flag, so `arg_strides` is `--arg-strides`."""

    pipeline: str | None = None
    against: str | None = None
    dumps: bool = False
    opt: str | None = None
    opt_arg: tuple[str, ...] = ()
    load: tuple[str, ...] = ()
    entry: str | None = None
    split_input_file: bool = True

    # A path, or the arrays themselves.
    inputs: str | Sequence[Any] | None = None
    expect: str | Sequence[Any] | None = None
    reference: str | None = None
    seed: int = 0
    shape: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    range: Mapping[int, tuple[float, float]] = field(default_factory=dict)
    skip_inputs: frozenset[InputKind] = frozenset()
    may_alias: bool = False
    arg_strides: Mapping[int, tuple[int, ...]] = field(default_factory=dict)
    rtol: float | None = None
    atol: float | None = None
    exact: bool = False
    prove: bool = False

    pool: Pool = Pool.LIFO
    alloc_op: tuple[str, ...] = ()
    free_op: tuple[str, ...] = ()
    allocator: tuple[str, ...] = ()
    shared_lib: tuple[str, ...] = ()
    runtime_lib: str | None = None
    alloc_fn: str | None = None
    free_fn: str | None = None

    static_only: bool = False
    keep_going: bool = False
    ignore: frozenset[Rule] = frozenset()
    artifacts: str | None = None

    timeout: float = 300
    max_file_bytes: int = 4 << 30
    max_nesting: int = 500
    max_tensor_bytes: int = 8 << 30
    max_stack_bytes: int = 8 << 20

    # From here on they are no flags, but for the commands that build on a check.
    # Also name the pass inside a composite, and show what it changed.
    full_blame: bool = True
    # Attach the buffers' lifetimes to a finding about them.
    timeline: bool = False
    # After a finding on the order of frees, still run and compare, without the pool.
    past_order: bool = False
    # Go on after any finding, as far as the code can run, and say which faults each finding stands for.
    past_faults: bool = False
    # The input is a lit test or a dump: report only the faults that the passes brought in.
    only_new: bool = False
    # How many modules of one split file are checked at once.
    workers: int = 1
    # Note all that the check reads.
    trace_reads: bool = False
    # Try for a proof of equal values once the runs agree.
    seeks_proof: bool = True
    # What the paths in a pipeline are relative to, if not to its file or to the current folder.
    folder: str = ""
    # The file lacks the data of some constants, so the source may be undefined through no fault of its own.
    has_made_up_weights: bool = False

    def __post_init__(self) -> None:
        if self.against and self.pipeline:
            raise InputError("--against names the compiled module, so there is no --pipeline to run")
        if self.dumps and (self.against or self.pipeline):
            raise InputError("--dumps judges passes that have run, so there is no --pipeline or --against")
        if len({self.runtime_lib is None, self.alloc_fn is None, self.free_fn is None}) > 1:
            raise InputError("--runtime-lib, --alloc-fn and --free-fn go together")
        if self.opt_arg and not self.opt:
            raise InputError("--opt-arg needs --opt")
        if self.prove and (self.static_only or Rule.MISMATCH in self.ignore):
            raise InputError(
                "--prove adds to the comparison, so it allows no --static-only or --ignore mismatch"
            )
        if self.exact and (self.rtol is not None or self.atol is not None):
            raise InputError("--exact allows no --rtol or --atol")
        if {InputKind.EXACT, InputKind.FRACTIONAL} <= self.skip_inputs:
            raise InputError("--skip-inputs may leave out exact or fractional inputs, but not both")
        for name in ("timeout", "max_file_bytes", "max_nesting", "max_tensor_bytes", "max_stack_bytes"):
            if not getattr(self, name) > 0:
                raise InputError(f"--{name.replace('_', '-')} must be above 0")
        for name in ("seed", "rtol", "atol"):
            if not (getattr(self, name) or 0) >= 0:
                raise InputError(f"--{name} must be 0 or more")

    def flags(self) -> list[str]:
        """The command-line words for the options that differ from their defaults."""
        defaults = Options()
        words = []
        for name in FLAG_NAMES:
            value, flag = getattr(self, name), "--" + name.replace("_", "-")
            is_arrays = name in ("inputs", "expect") and not isinstance(value, str)
            if is_arrays or value == getattr(defaults, name):
                continue
            if isinstance(value, bool):
                words.append(flag if value else "--no-" + flag[2:])
            elif isinstance(value, Mapping):
                words += [f"{flag}={key}={','.join(map(str, each))}" for key, each in value.items()]
            elif isinstance(value, tuple | frozenset):
                words += [f"{flag}={each}" for each in (value if isinstance(value, tuple) else sorted(value))]
            else:
                words.append(f"{flag}={value}")
        return words

    def command(self, file: str) -> str:
        return shlex.join(["mlirguard", "check", file, *self.flags()])


def options_from_values(values: Mapping[str, Any]) -> Options:
    """Options from a program's or a configuration file's looser types."""
    defaults = Options()
    converted = {}
    for name, value in values.items():
        if name not in FLAG_NAMES:
            raise InputError(f"unknown option '{name}'{nearest(name, FLAG_NAMES)}")
        if value is not None:
            converted[name] = _converted(name, value, getattr(defaults, name))
    return Options(**converted)


def _converted(name: str, value: Any, default: Any) -> Any:
    value = os.fspath(value) if isinstance(value, os.PathLike) else value
    if name == "pool":
        return _member(Pool, name, value)
    if name in ("inputs", "expect"):
        return _typed(name, value, (str, list, tuple), "a path or a list of arrays")
    if isinstance(default, tuple | frozenset):
        items = [value] if isinstance(value, str) else _typed(name, value, (Iterable,), "a list")
        texts = tuple(
            os.fspath(_typed(name, item, (str, os.PathLike), "a list of strings")) for item in items
        )
        if isinstance(default, tuple):
            return texts
        return frozenset(_member(Rule if name == "ignore" else InputKind, name, text) for text in texts)
    if isinstance(default, Mapping):
        try:
            number = float if name == "range" else operator.index
            lists = {int(key): tuple(map(number, numbers)) for key, numbers in value.items()}
        except (AttributeError, TypeError, ValueError):
            raise InputError(f"'{name}' must map arguments' positions to lists of numbers") from None
        if name == "range" and any(len(pair) != 2 for pair in lists.values()):
            raise InputError("'range' takes two numbers for each argument")
        return lists
    if isinstance(default, bool):
        return _typed(name, value, (bool,), "true or false")
    if name in ("rtol", "atol", "timeout"):
        return _typed(name, value, (int, float), "a number")
    if name.endswith("_bytes"):
        return byte_count(value)
    return (
        _typed(name, value, (int,), "a whole number")
        if isinstance(default, int)
        else _typed(name, value, (str,), "a string")
    )


def byte_count(value: object) -> int:
    found = re.fullmatch(r"(\d{1,20}(?:\.\d+)?)\s*([KMGT]?)(?:I?B)?", str(value).upper())
    if found is None:
        raise InputError(f"'{value}' is not a size such as 4096, 512M or 8G")
    return int(float(found[1]) * 1024 ** " KMGT".index(found[2] or " "))


def _typed(name: str, value: Any, types: tuple[type, ...], wanted: str) -> Any:
    if not isinstance(value, types) or (isinstance(value, bool) and bool not in types):
        raise InputError(f"'{name}' must be {wanted}, not {value!r:.40}")
    return value


def _member(kind: type[Pool | Rule | InputKind], name: str, value: Any) -> Any:
    choices = [member.value for member in kind]
    if value not in choices:
        raise InputError(f"'{value}' is no choice for '{name}'{nearest(str(value), choices)}")
    return kind(value)


_NAMES = tuple(option.name for option in fields(Options))
FLAG_NAMES = _NAMES[: _NAMES.index("full_blame")]
