"""Finds the calls of opt tools in a test's commands, and follows a module from one to the next."""

from __future__ import annotations

import functools
import os
import re
import shlex
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import replace

from mlirguard.pipeline import syntax
from mlirguard.replay.run_lines import Pipe
from mlirguard.support.records import dataclass

# `mlir-opt-22`, `build/bin/my-opt`, and a project's `%{my_opt}`.
_OPT_TOOL = re.compile(r"(?:.*[-_%{])opt(?:-\d+)?(?:\.exe|\})?")
# In the output of --help, a pass stands deeper than the tool's options, and its own options deeper still.
_PASS_IN_HELP = re.compile(r"^ {6}--(\S+?)(?:=\S*)?\s", re.MULTILINE)
_PREFIX = re.compile(r"env|not|--crash|\w+=.*", re.DOTALL)
_SECONDS_FOR_HELP = 60


@dataclass(frozen=True)
class Chain:
    """A file, and the calls that it has gone through."""

    file: str
    tool: str = ""
    # Flags that name passes, and the tool's other options.
    passes: tuple[str, ...] = ()
    arguments: tuple[str, ...] = ()
    splits: bool = False
    # The test wants a call to fail.
    must_fail: bool = False
    # Why it cannot be replayed.
    obstacle: str = ""

    @property
    def pipeline(self) -> str:
        if len(self.passes) == 1 and self.passes[0].startswith("--pass-pipeline="):
            return self.passes[0].partition("=")[2]
        # The dashes stay outside the quotes, since they tell flags from a textual pipeline.
        return " ".join(f"--{shlex.quote(flag[2:])}" for flag in self.passes)


def chains_of(pipes: Sequence[Pipe], tool: str | None) -> Iterator[Chain]:
    """Each run of opt calls in a pipe. `tool` takes the place of those that the test names."""
    written: dict[str, Chain] = {}
    for pipe in pipes:
        flowing: Chain | None = None
        # The last command was an opt call, whose chain is still to be yielded.
        is_new = False
        for command in pipe.commands:
            words, is_negated = _without_prefixes(command.words)
            if command.stdin:
                flowing = written.get(command.stdin, Chain(command.stdin))
            output = command.stdout
            if words and _OPT_TOOL.fullmatch(os.path.basename(words[0])):
                call = _Call(tool or words[0], words[1:])
                if is_new and flowing and flowing.passes and flowing.tool != call.tool:
                    yield flowing
                start = written.get(call.input, Chain(call.input)) if call.input else flowing
                flowing = call.after(start or Chain("", obstacle="its opt call has no input"))
                flowing = replace(flowing, must_fail=flowing.must_fail or is_negated or pipe.is_negated)
                is_new, output = True, call.output or output
            else:
                if is_new and flowing:
                    yield flowing
                flowing, is_new = _made_by(words, written), False
            if output and flowing:
                written[output] = flowing
        if is_new and flowing:
            yield flowing


def _without_prefixes(words: list[str]) -> tuple[list[str], bool]:
    """The command after `env A=B` and `not --crash`, and whether it is to fail."""
    count = next((i for i, word in enumerate(words) if not _PREFIX.fullmatch(word)), len(words))
    return words[count:], "not" in words[:count]


def _made_by(words: list[str], written: dict[str, Chain]) -> Chain:
    if len(words) == 2 and words[0] == "cat":
        return written.get(words[1], Chain(words[1]))
    program = os.path.basename(words[0]) if words else "env"
    return Chain("", obstacle=f"its input comes from {program}, and replay runs only opt tools")


class _Call:
    def __init__(self, tool: str, words: list[str]) -> None:
        self.tool = tool
        self.input = self.output = ""
        self._flags: list[str] = []
        for word in words:
            last = self._flags[-1] if self._flags else "="
            is_value = "=" not in last and (syntax.takes_value(last) or not _is_operand(word))
            if is_value and (word == "-" or not word.startswith("-")):
                self._flags[-1] += f"={word}"
            elif word.startswith("-") and word != "-":
                self._flags.append("--" + re.sub(r"^p(?==|$)", "pass-pipeline", word.lstrip("-")))
            elif word != "-":
                self.input = word
        for flag in self._flags:
            if flag.startswith("--o=") and flag != "--o=-":
                self.output = flag.removeprefix("--o=")

    def after(self, start: Chain) -> Chain:
        flags = [flag for flag in self._flags if not syntax.is_driver_flag(flag)]
        # Beside a textual pipeline, mlir-opt takes no pass as a flag.
        passes = [flag for flag in flags if _name(flag) == "pass-pipeline"]
        arguments = [flag for flag in flags if _name(flag).endswith("-plugin")]
        if flags and not passes:
            passes = _passes_among([flag for flag in flags if flag not in arguments], self.tool, arguments)
        obstacle = start.obstacle
        if start.passes and passes and start.tool != self.tool:
            obstacle = obstacle or f"it pipes {start.tool} into {self.tool}; --opt names one tool for both"
        elif self.tool.startswith("%"):
            obstacle = obstacle or f"{self.tool} is a substitution of the project's; name the tool with --opt"
        return Chain(
            start.file,
            self.tool if passes or not start.tool else start.tool,
            (*start.passes, *passes),
            tuple(dict.fromkeys([*start.arguments, *(flag for flag in flags if flag not in passes)])),
            start.splits or "split-input-file" in map(_name, self._flags),
            start.must_fail,
            obstacle,
        )


def _is_operand(word: str) -> bool:
    return word == "-" or os.path.isfile(word) or ".tmp" in os.path.basename(word)


def _name(flag: str) -> str:
    return flag[2:].partition("=")[0]


def _passes_among(flags: list[str], tool: str, plugins: list[str]) -> list[str]:
    """Where the tool lists no passes, or lacks a flag, the check is to name what is wrong."""
    shown = _help_of(tool, tuple(plugins))
    known = set(_PASS_IN_HELP.findall(shown))
    passes = [flag for flag in flags if not known or _name(flag) in known]
    return passes or [flag for flag in flags if not re.search(rf" --?{re.escape(_name(flag))}[\s=\[]", shown)]


@functools.cache
def _help_of(tool: str, plugins: tuple[str, ...]) -> str:
    try:
        return subprocess.run(
            [tool, *plugins, "--help"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS_FOR_HELP,
            check=False,
        ).stdout
    except (OSError, ValueError, subprocess.TimeoutExpired):
        return ""
