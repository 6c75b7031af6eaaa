"""Draws programs for a pipeline, and sifts out those that it leaves unchanged."""

from __future__ import annotations

import random
import re
from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from mlirguard.driver.options import Options
from mlirguard.hunt import changes, upstream
from mlirguard.hunt.examining import Specimen
from mlirguard.hunt.learning import Fate, Learning, Try
from mlirguard.hunt.programs import corpus, dialects  # noqa: F401
from mlirguard.hunt.programs.dialects import transform
from mlirguard.hunt.programs.writer import ENTRY, GENERATORS, TAG, Writer
from mlirguard.ir.bindings import Module, clone, context, ir
from mlirguard.model.modules import drop_schedules
from mlirguard.pipeline import builtin, loading
from mlirguard.pipeline.schedules import INTERPRETER
from mlirguard.results import Gap, GapKind, Rule
from mlirguard.support import worker
from mlirguard.support.errors import InputError

UPSTREAM = (*upstream.PASSES, *transform.STEPS)
# It folds, as nearly every other pass does on the side.
FOLDER = "canonicalize"


class Draw(NamedTuple):
    # The user's pipeline, or one of `UPSTREAM`.
    suspect: str
    program: str
    entry: str = ENTRY
    # The name of the corpus's module that it comes from.
    seed: str = ""

    @property
    def authors(self) -> list[str]:
        """Of each line, counted from 1."""
        return [self.seed or line.partition(TAG)[2] for line in ("", *self.program.split("\n"))]

    def blank(self, fate: Fate) -> Try:
        return Try(self.suspect, fate, frozenset(filter(None, self.authors)))


def draw(suspect: str, learning: Learning, seeds: Sequence[corpus.Seed], chance: random.Random) -> Draw:
    if seeds and chance.random() < 0.5:
        names = [f"corpus.{position}" for position in range(len(seeds))]
        name = learning.next_generators(suspect, names, chance)[0]
        seed = seeds[names.index(name)]
        return Draw(suspect, corpus.mutated(seed, chance), seed.entry, name)
    chosen = learning.next_generators(suspect, sorted(GENERATORS), chance)
    try:
        return Draw(suspect, Writer(chance, [GENERATORS[name] for name in chosen]).program())
    except Exception as error:
        raise InputError(
            f"a generator among {', '.join(chosen)} failed: {worker.describe_bug(error)}"
        ) from None


def specimen_of(drawn: Draw, options: Options, chance: random.Random) -> Specimen | Try:
    """With the pass's options or the schedule; a `Try` if there is nothing to run."""
    if options.pipeline:
        return Specimen(drawn.program, options.pipeline, drawn.entry)
    if drawn.suspect in upstream.PASSES:
        return Specimen(drawn.program, upstream.with_options(drawn.suspect, chance), drawn.entry)
    if isinstance(module := _parsed(drawn, drawn.program), Try):
        return module
    if schedule := transform.schedule(drawn.suspect, chance, module):
        return Specimen(unwrapped(drawn.program), INTERPRETER, drawn.entry, schedule)
    return drawn.blank(Fate.SKIPPED)


def sifted(drawn: Draw, specimen: Specimen) -> Try | None:
    """What the pipeline changes, or None if only a check can tell. It runs here, which saves a fork."""
    if isinstance(module := _parsed(drawn, specimen.text), Try):
        return module
    elements = loading.load(specimen.pipeline).elements
    if drawn.seed or any(element.libraries for element in elements):
        # These may need a front end's lowering, or a context of their own.
        return None
    before = clone(module)
    if fault := builtin.run_here(module, elements):
        if fault.rule != Rule.PASS_FAILED:
            return None
        declined = drawn.blank(Fate.DECLINED)
        declined.gap = Gap(GapKind.UNSUPPORTED, str(fault))
        return declined
    done = drawn.blank(Fate.SKIPPED)
    done.is_changed = str(module) != str(before)
    if specimen.schedule:
        drop_schedules(module)
        drop_schedules(before)
    done.credits = credits_for(drawn, before, module) if done.is_changed else {}
    return done


def credits_for(drawn: Draw, before: Module, after: Module) -> dict[str, frozenset[str]]:
    """The kinds of ops that changed, by the generator that wrote them."""
    folded = None if FOLDER in drawn.suspect else changes.only_folded(before)
    authors, found = drawn.authors, defaultdict(list)
    for line, name in changes.changed_ops(before, after, folded).items():
        found[authors[line] if line < len(authors) else ""].append(name)
    return {author: changes.essential(changes.kinds_of(names)) for author, names in found.items()}


def unwrapped(program: str) -> str:
    """Without the module around it, so that a schedule can follow."""
    found = re.search(r"^module \{\n(.*)^\}\s*\Z", program, re.DOTALL | re.MULTILINE)
    return program[: found.start()] + re.sub(r"(?m)^  ", "", found[1]) if found else program


def _parsed(drawn: Draw, text: str) -> Module | Try:
    try:
        return ir.Module.parse(text, context())
    except ir.MLIRError as error:
        invalid = drawn.blank(Fate.INVALID)
        invalid.gap = Gap(GapKind.UNSUPPORTED, f"it is invalid: {error.error_diagnostics[0].message}")
        return invalid
