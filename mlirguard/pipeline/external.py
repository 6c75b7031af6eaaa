"""Runs passes in the user's own mlir-opt-like program. No shell is involved."""

from __future__ import annotations

import re
import shutil
import subprocess
from collections.abc import Sequence
from dataclasses import replace

from mlirguard.frontends.tm_tensor import lower_tm_tensor
from mlirguard.ir.bindings import Module, to_bytes
from mlirguard.ir.locations import locate_line, with_op_named, with_user_names
from mlirguard.ir.reading.foreign import unwrapped, with_aliases_inlined
from mlirguard.ir.reading.parsing import ParseError, parse
from mlirguard.ir.reading.upgrades import downgrade, from_later_mlir, upgrade
from mlirguard.pipeline import syntax
from mlirguard.pipeline.builtin import is_starved, last_words
from mlirguard.pipeline.snapshot import (
    FAILS_VERIFIER,
    OUT_OF_MEMORY,
    OUT_OF_TIME,
    UNREADABLE,
    PassFault,
    Snapshot,
)
from mlirguard.pipeline.syntax import Element, as_arguments
from mlirguard.results import GapKind, Note, Rule
from mlirguard.support import tracing, worker
from mlirguard.support.errors import InputError, RefusedModule, Unsupported
from mlirguard.support.records import dataclass

_DIAGNOSTIC = r"(?m)^(?:(.*?):(\d+):(\d+): |<unknown>:0: )?error: (.*)$"
_GENERIC = "--mlir-print-op-generic"


@dataclass(frozen=True)
class _Reply:
    # None if it ran out of time.
    status: int | None
    stdout: str = ""
    stderr: str = ""

    @property
    def signal(self) -> int:
        """The one that ended it, as it or a shell around it tells, or else 0."""
        status = self.status or 0
        return abs(status) % 128 if status < 0 or status > 128 else 0

    @property
    def ran_out(self) -> bool:
        """Of time or memory."""
        return self.status is None or bool(self.signal and is_starved(self.signal, self.stderr))


@dataclass(frozen=True)
class Tool:
    program: str
    arguments: tuple[str, ...] = ()
    timeout: float = 60

    def __post_init__(self) -> None:
        if shutil.which(self.program) is None:
            raise InputError(f"--opt {self.program}: no such program")

    def run(self, start: Snapshot, elements: Sequence[Element], timeout: float) -> Snapshot | PassFault:
        """One process for all of `elements`; only a failure pays for a process a pass."""
        text = self._readable(start)
        reply = self._call(as_arguments(elements), text, timeout)
        if reply.status != 0:
            failed, call = reply, (as_arguments(elements), text)
            elements = [self._checked(element) for element in elements]
            text = self._accepted(text, start)
            # Each try starts over, since printing between two passes can hide a fault or cause one.
            for count in range(1, len(elements) + 1):
                reply = self._call(as_arguments(elements[:count]), text, timeout)
                if reply.status != 0:
                    return self._fault(elements[:count], text, reply)
            if call == (as_arguments(elements), text) and not failed.ran_out:
                how = f"died with {worker.signal_name(failed.signal)}" if failed.signal else "failed"
                raise Unsupported(
                    f"{self.program} {how} once, and then ran the same passes on the same module: "
                    f"{last_words(failed.stderr) or 'it said nothing'}",
                    GapKind.SET_UP,
                )
        output = reply.stdout
        try:
            module = self.read(output)
        except Unsupported:
            # The generic form tells invalid IR from an op whose own syntax does not read back.
            generic = self._call([*as_arguments(elements), _GENERIC], text, timeout)
            if generic.status != 0 or self.reprint(self._call([_GENERIC], text).stdout) is None:
                raise
            if (again := self._call([], output := generic.stdout)).status not in (0, None):
                notes = tuple(Note(note.message) for note in _diagnostics(again.stderr))
                return PassFault(elements[-1], Rule.INVALID_IR, UNREADABLE, notes)
            module = self.read(output)
        return Snapshot(to_bytes(module), output, start.notes, start.metrics, start.timings)

    def expand(self, element: Element) -> list[Element]:
        if element.libraries:
            return [element]
        dumped = self._call([*as_arguments([self._checked(element)]), "--dump-pass-pipeline"], "").stderr
        start = dumped.find("builtin.module(")
        try:
            return syntax.parse(dumped[start:]) if start >= 0 else [element]
        except InputError:
            return [element]

    def read(self, text: str, name: str | None = None) -> Module:
        """The tool's text as a module of ours. Ops of its own dialects cross in generic form."""
        name = name or f"<output of {self.program}>"
        try:
            return _parse_any_version(text, name)
        except ParseError as first:
            generic = self._call([_GENERIC], text)
            try:
                if generic.status == 0:
                    return _parse_any_version(generic.stdout, name)
            except ParseError as second:
                raise Unsupported(f"cannot read what {self.program} prints: {second}") from None
            raise Unsupported(f"cannot read what {self.program} prints: {first}") from None

    def reprint(self, text: str) -> str | None:
        """The module as the tool prints it, if the tool can read it."""
        reply = self._call([], text)
        return reply.stdout if reply.status == 0 else None

    def objections(self, text: str) -> tuple[Note, ...]:
        """What the tool says of a module that it cannot read."""
        return _diagnostics(self._call([], text).stderr)

    def spelling(self, module: Module) -> str:
        """The module as text that the tool reads."""
        snapshot = Snapshot.of(module)
        return self._accepted(self._readable(snapshot), snapshot)

    def _readable(self, start: Snapshot) -> str:
        if start.tool_text is not None and not start.contents.uses("tm_tensor"):
            return start.tool_text
        module = start.copy()
        lower_tm_tensor(module)
        return unwrapped(module.operation.get_asm(enable_debug_info=True))

    def _accepted(self, text: str, start: Snapshot) -> str:
        """A spelling of the input that the tool reads: a module that it cannot read is no pass's fault."""
        reply = self._call([], text)
        if reply.status == 0:
            return text
        printed = self._readable(replace(start, tool_text=None))
        generic = start.module.operation.get_asm(enable_debug_info=True, print_generic_op_form=True)
        for spelling in (printed, downgrade(printed), unwrapped(generic)):
            if self._call([], spelling).status == 0:
                return spelling
        raise RefusedModule(f"{self.program} cannot read the module: {last_words(reply.stderr)}")

    def _checked(self, element: Element) -> Element:
        """The element, nested as it needs; InputError if the tool cannot parse it."""
        flags = as_arguments([replace(element, libraries=())])
        reply = self._call([*flags, "--dump-pass-pipeline"], "")
        # The dump comes once the pipeline is built, so a failure after it is the pass's own.
        if reply.status in (0, None) or "Pass Manager with" in reply.stderr:
            return element
        if (anchor := re.search(r"restricted to '([\w.]+)'", reply.stderr)) and not element.anchors:
            return self._checked(replace(element, anchors=(anchor[1],)))
        plain = self._call([], "")
        if plain.status != 0:
            raise InputError(f"{self.program} does not work as mlir-opt does: {_complaint(plain)}")
        if re.search(r"does not refer to a registered pass|Unknown command line argument", reply.stderr):
            raise InputError(f"unknown pass '{element.name}' in {self.program}")
        if re.search(r"no such option|failed to add|Can't add pass|for the --", reply.stderr):
            raise InputError(f"{self.program} cannot parse '{element.text}': {_complaint(reply)}")
        return element

    def _fault(self, elements: Sequence[Element], text: str, reply: _Reply) -> PassFault:
        """Of the last of `elements`."""
        element = elements[-1]
        if reply.ran_out:
            return PassFault(element, None, OUT_OF_TIME if reply.status is None else OUT_OF_MEMORY)
        if reply.signal:
            name, said = worker.signal_name(reply.signal), last_words(reply.stderr)
            return PassFault(
                element, Rule.PASS_CRASH, f"crashed: it died with {name}", (Note(said),) if said else ()
            )
        notes = _diagnostics(reply.stderr)
        unverified = self._call([*as_arguments(elements), "--verify-each=false"], text)
        # Unverified, a later pass of a composite may trip over the invalid IR, and say something else.
        if unverified.status == 0 or _diagnostics(unverified.stderr)[:1] != notes[:1]:
            return PassFault(element, Rule.INVALID_IR, FAILS_VERIFIER, notes)
        return PassFault(element, Rule.PASS_FAILED, "reported failure", notes)

    def _call(self, flags: list[str], text: str, timeout: float | None = None) -> _Reply:
        wanted = ("--mlir-print-debuginfo", "--allow-unregistered-dialect")
        given = {"--" + argument.lstrip("-") for argument in self.arguments}
        command = [self.program, *self.arguments, *(flag for flag in wanted if flag not in given), *flags]
        try:
            done = subprocess.run(
                command,
                input=text,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                timeout=timeout or self.timeout,
                env=tracing.tool_environment(),
                preexec_fn=worker.die_with_parent,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return _Reply(None)
        except OSError as error:
            raise InputError(f"--opt {self.program}: cannot be run: {error.strerror}") from None
        return _Reply(done.returncode, done.stdout, tracing.after_tool(done.stderr))


def _parse_any_version(text: str, name: str) -> Module:
    text = with_aliases_inlined(text)
    try:
        return parse(text, name)
    except ParseError:
        return parse(from_later_mlir(upgrade(text)[0]), name)


def _complaint(reply: _Reply) -> str:
    lines = reply.stderr.strip().splitlines()
    return lines[0][:300] if lines else f"exit status {reply.status}"


def _diagnostics(stderr: str) -> tuple[Note, ...]:
    notes = tuple(
        Note(
            with_user_names(with_op_named(found[4], stderr[found.end() :])),
            locate_line(found[1], int(found[2]), int(found[3])) if found[2] else None,
        )
        for found in list(re.finditer(_DIAGNOSTIC, stderr))[:5]
    )
    return notes or ((Note(said),) if (said := last_words(stderr)) else ())
