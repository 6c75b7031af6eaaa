"""A test's RUN lines as pipes of commands. lit reads them, so they mean what they mean to lit."""

from __future__ import annotations

import os
import re
import tempfile
from collections.abc import Iterator
from typing import Any, NamedTuple

from lit import ShCommands, ShUtil, TestRunner

from mlirguard.support.errors import InputError

_KINDS = {
    "RUN:": TestRunner.ParserKind.COMMAND,
    "DEFINE:": TestRunner.ParserKind.DEFINE,
    "REDEFINE:": TestRunner.ParserKind.REDEFINE,
}
_DIRECTIVE = re.compile(r"(RUN:|REDEFINE:|DEFINE:|END\.)(.*)")
_DEEPEST_SUBSTITUTION = 16


class Command(NamedTuple):
    words: list[str]
    # The files of `<` and `>`.
    stdin: str | None = None
    stdout: str | None = None


class Pipe(NamedTuple):
    commands: list[Command]
    # It begins with `!`.
    is_negated: bool = False


def pipes_of(text: str, path: str) -> list[Pipe]:
    try:
        lines = TestRunner.applySubstitutions(_script(text), _substitutions(path), {}, _DEEPEST_SUBSTITUTION)
        return [pipe for line in lines for pipe in _pipes(line)]
    except ValueError as error:
        cause = str(error).strip()[:200]
    # On these, lit's parser trips before it can say so.
    except (AssertionError, AttributeError, IndexError, RecursionError):
        cause = "a quote is not closed, or the shell's syntax is wrong"
    raise InputError(f"{path}: lit cannot read its RUN lines: {cause}")


def _script(text: str) -> list[Any]:
    script: list[Any] = []
    parsers = {
        keyword: TestRunner.IntegratedTestKeywordParser(keyword, kind, initial_value=script)
        for keyword, kind in _KINDS.items()
    }
    for number, line in enumerate(text.split("\n"), 1):
        if found := _DIRECTIVE.search(line):
            if found[1] in parsers:
                parsers[found[1]].parseLine(number, found[2])
            elif not found[2].strip():
                break
    for directive in script:
        if directive.needs_continuation():
            raise ValueError(f"the line {directive.get_location()} ends in \\ and nothing continues it")
    return script


def _substitutions(path: str) -> list[tuple[str, str]]:
    name, scratch = os.path.basename(path), tempfile.gettempdir()
    paths = {
        "%basename_t": name,
        "%/?s": path,
        "%/?[Sp]": os.path.dirname(path) or ".",
        "%/?t": os.path.join(scratch, f"{name}.tmp"),
        "%/?T": scratch,
    }
    # A project's own `%shlibext` does not begin with `%s`, but `%t1` does begin with `%t`.
    return [(pattern + "(?![A-Za-z_])", _sealed(value)) for pattern, value in paths.items()]


def _sealed(path: str) -> str:
    """In hex, so that a space, a quote or a `%` in the path stays text."""
    return f"\N{OBJECT REPLACEMENT CHARACTER}{os.fsencode(path).hex()}\N{OBJECT REPLACEMENT CHARACTER}"


def _unsealed(word: object) -> str:
    sealed = "\N{OBJECT REPLACEMENT CHARACTER}((?:[0-9a-f]{2})+)\N{OBJECT REPLACEMENT CHARACTER}"
    return re.sub(sealed, lambda found: os.fsdecode(bytes.fromhex(found[1])), str(word))


def _pipes(line: str) -> Iterator[Pipe]:
    command = re.sub(r"^%dbg\([^)]*\)\s*", "", line)
    pending = [ShUtil.ShParser(command).parse()] if command else []
    while pending:
        part = pending.pop()
        if isinstance(part, ShCommands.Seq):
            pending += [part.rhs, part.lhs]
        else:
            yield Pipe([_command(each) for each in part.commands], part.negate)


def _command(parsed: Any) -> Command:
    files = {operator: _unsealed(file) for operator, file in parsed.redirects}
    return Command(list(map(_unsealed, parsed.args)), files.get(("<",)), files.get((">",)))
