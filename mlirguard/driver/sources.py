"""From a user's file to the flat linalg modules that are checked."""

from __future__ import annotations

import functools
from dataclasses import field
from typing import TYPE_CHECKING, NamedTuple

from mlirguard.descriptions.standard import Standard, standardized
from mlirguard.driver.options import Options
from mlirguard.frontends.lowerings import lowerings
from mlirguard.ir.bindings import Module
from mlirguard.ir.locations import register_source
from mlirguard.ir.reading import blobs, foreign
from mlirguard.ir.reading import text as mlir_text
from mlirguard.ir.reading.modules import read_module, require_shallow
from mlirguard.ir.reading.parsing import ParseError
from mlirguard.ir.symbols import functions, has_body
from mlirguard.model import modules
from mlirguard.pipeline import runner, syntax
from mlirguard.pipeline.snapshot import TOOL_INPUT, PassFault, Snapshot
from mlirguard.results import GapKind
from mlirguard.support import files
from mlirguard.support.errors import InputError, Unsupported
from mlirguard.support.records import dataclass

if TYPE_CHECKING:
    from mlirguard.pipeline.external import Tool


class NoSuchEntry(InputError):
    """The module was read, and does not define the function that `--entry` names."""


class Piece(NamedTuple):
    """A whole file, or the part of one between `// -----` lines."""

    name: str
    content: str | bytes
    whole: str | None = None
    first_line: int | None = None


@dataclass
class Source:
    """A module without nested ones."""

    as_written: Snapshot
    timeout: float
    notes: list[str] = field(default_factory=list)

    @functools.cached_property
    def front_ends(self) -> list[str]:
        return [lowering.dialect for lowering in lowerings(self.as_written.contents)]

    @functools.cached_property
    def standard(self) -> Standard:
        """With the user's own ops in upstream ones, as far as they are described."""
        standard = standardized(self.as_written)
        self.notes += standard.notes
        return standard

    @property
    def is_rewritten(self) -> bool:
        return self.standard.snapshot is not self.as_written

    def like_standard(self, output: Snapshot) -> Standard:
        """What passes made of `as_written`, rewritten in the same way."""
        return standardized(output, self.standard.extras)

    @functools.cached_property
    def linalg(self) -> Snapshot:
        """With the front-end dialects lowered too. This is what the reference interprets."""
        start = self.standard.snapshot
        if not self.front_ends:
            return start
        dialects = " and ".join(self.front_ends)
        lowered = runner.run(start, front_end_steps(start), self.timeout)
        if isinstance(lowered, PassFault):
            raise Unsupported(
                f"cannot lower the {dialects} dialect to linalg: {lowered}", own_gap_kind(lowered)
            )
        self.notes.append(f"lowered the {dialects} dialect to linalg with the built-in passes")
        return lowered


def own_gap_kind(fault: PassFault) -> GapKind:
    """For a pass that mlirguard ran for its own purposes."""
    return GapKind.OWN_STEP if fault.rule else GapKind.RESOURCES


def front_end_steps(snapshot: Snapshot) -> list[runner.Step]:
    needed = lowerings(snapshot.contents)
    return runner.own_steps([element for lowering in needed for element in syntax.parse(lowering.passes)])


def without_torch(snapshot: Snapshot, timeout: float) -> Snapshot:
    """The reference runs TOSA and StableHLO, but neither the ops nor the types of the torch dialect."""
    passes = [lowering.passes for lowering in lowerings(snapshot.contents) if lowering.dialect == "torch"]
    lowered = runner.run(snapshot, runner.own_steps(syntax.parse(passes[0])), timeout) if passes else snapshot
    if isinstance(lowered, PassFault):
        raise Unsupported(f"its torch ops cannot be lowered: {lowered}", own_gap_kind(lowered))
    return lowered


def tool_of(options: Options) -> Tool | None:
    if not options.opt:
        return None
    from mlirguard.pipeline.external import Tool

    return Tool(options.opt, options.opt_arg, options.timeout)


def read_pieces(name: str, options: Options, data: bytes | None = None) -> list[Piece]:
    if data is None:
        data = files.read_bytes(name, options.max_file_bytes, "--max-file-bytes")
    if data.startswith(mlir_text.BYTECODE_MAGIC):
        return [Piece(name, data)]
    # The user's tool gets the text as it is.
    data, held = (data, {}) if options.opt else blobs.without_blobs(data)
    text = files.decode(data, name)
    chunks = mlir_text.split(text)
    if not chunks:
        raise InputError(f"{name}: is empty" if not text.strip() else f"{name}: holds nothing but comments")
    require_shallow(text, name, options.max_nesting)
    # A RUN line says whether its file is split, so there is nothing to guess.
    is_one = len(chunks) == 1 or (not options.only_new and mlir_text.lean_on_each_other(chunks))
    if is_one or not options.split_input_file:
        return [Piece(name, blobs.naming_held(text, held), text)]
    return [Piece(name, blobs.naming_held(chunk.text, held), text, chunk.first_line) for chunk in chunks]


def read_sources(piece: Piece, options: Options) -> list[Source]:
    module, notes = _read(piece, tool_of(options))
    parts = modules.flatten(module)
    sources = []
    for part in parts:
        entries = [options.entry] if options.entry else modules.default_entries(part)
        private = [name for name in entries if name in functions(part) and modules.make_public(part, name)]
        # The user's tool reads the user's own syntax best.
        text = piece.content if part is module and not private and isinstance(piece.content, str) else None
        if text is not None:
            register_source(TOOL_INPUT, piece.name, piece.whole or text)
        sources.append(Source(Snapshot.of(part, text), options.timeout, list(notes)))
    return sources


def read_one_source(name: str, options: Options, data: bytes | None = None) -> Source:
    """For the commands that work on a single module."""
    sources = [
        source for piece in read_pieces(name, options, data) for source in read_sources(piece, options)
    ]
    if len(sources) > 1 and options.entry:
        sources = [
            source for source in sources if options.entry in functions(source.standard.snapshot.module)
        ]
    if len(sources) != 1:
        raise InputError(
            f"{name}: holds {len(sources)} modules to choose from; name a function of one with --entry"
        )
    return sources[0]


def printed(snapshot: Snapshot, options: Options) -> str:
    """As the user's tool prints it, if that made it, and without locations."""
    if options.opt and snapshot.tool_text is not None:
        lines = mlir_text.without_locations(snapshot.tool_text).splitlines()
        return "".join(line.rstrip() + "\n" for line in lines if line.strip())
    return foreign.unwrapped(str(snapshot.module))


def entries_of(module: Module, name: str, options: Options) -> list[str]:
    defined = [function for function, op in functions(module).items() if has_body(op)]
    if options.entry is not None:
        if options.entry not in defined:
            known = ", ".join(defined[:10]) or "none"
            raise NoSuchEntry(f"{name}: defines no function '{options.entry}'; it defines: {known}")
        return [options.entry]
    if entries := modules.default_entries(module):
        return entries
    raise Unsupported("the module defines no func.func with a body, so there is nothing to check")


def only_entry_of(module: Module, name: str, options: Options) -> str:
    entries = entries_of(module, name, options)
    if len(entries) > 1:
        raise InputError(f"{name}: has several entries ({', '.join(entries[:10])}); name one with --entry")
    return entries[0]


def _read(piece: Piece, tool: Tool | None) -> tuple[Module, list[str]]:
    try:
        if tool is not None and isinstance(piece.content, str):
            text = foreign.with_aliases_inlined(piece.content)
            return read_module(text, piece.name, piece.whole or piece.content)
        return read_module(piece.content, piece.name, piece.whole)
    except ParseError as error:
        if tool is None or not isinstance(piece.content, str):
            raise
        register_source(TOOL_INPUT, piece.name, piece.whole or piece.content)
        if (printed := tool.reprint(piece.content)) is None:
            said = tool.objections(piece.content) or error.diagnostics
            place = said[0].location or piece.name
            raise ParseError(f"{place}: {tool.program} rejects it: {said[0].message}", said) from None
        return tool.read(printed), [f"read through {tool.program}, since the built-in MLIR cannot parse it"]
