"""Finds inputs on which the source is defined and its results say something."""

from __future__ import annotations

import time
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from mlirguard.inputs.argument_needs import TAMEST, Caution
from mlirguard.inputs.dialects import Domain, meaning
from mlirguard.inputs.drawing import Drawer, Recipe
from mlirguard.inputs.options import InputOptions, Target
from mlirguard.inputs.plans import CHEAP
from mlirguard.inputs.size_limits import refuse_huge_types
from mlirguard.inputs.survey.certain_undefined import is_always_out_of_bounds, is_inevitable
from mlirguard.inputs.survey.changes import EVERYTHING, find_changes
from mlirguard.inputs.value_styles import INFINITY, NAN, ZERO, Base, Placing
from mlirguard.ir.bindings import Module
from mlirguard.ir.evaluation import Arithmetic, Evaluator, UndefinedBehaviour
from mlirguard.ir.formats import is_discrete, sample_of, widen
from mlirguard.ir.symbols import functions
from mlirguard.ir.types import Array
from mlirguard.model.scope import Scope
from mlirguard.model.trial import GIVEN, Trial
from mlirguard.results import GapKind
from mlirguard.support.errors import Unsupported

# Shares of the results that are ordinary numbers.
_GOOD, _POOR = 0.9, 0.5
_DOMAINS = (Domain.POSITIVE, Domain.UNIT, Domain.ABOVE_ONE, Domain.SIGNED_UNIT)
_FEWER_SPECIALS = ({NAN, INFINITY}, {INFINITY, ZERO}, {INFINITY}, {ZERO})
_MOST_RELAXED = 8
_CONSTANT_FROM = 16


def given_trial(arguments: Sequence[Array], evaluator: Evaluator) -> Trial:
    return Trial(
        list(arguments),
        (GIVEN,),
        "the given inputs",
        evaluator(arguments, Arithmetic()),
        _is_user_reference(evaluator),
    )


def generate_arguments(module: Module, entry: str, options: InputOptions | None = None) -> list[Array]:
    """One plausible set of arguments. Nothing checks that the source is defined on it."""
    drawer = Drawer(Scope(module, entry), options or InputOptions())
    return drawer.draw(Recipe(drawer.plans[0], 0, Caution()).with_style(placing=Placing.NOWHERE))[0]


def generate_trials(
    module: Module,
    entry: str,
    evaluator: Evaluator,
    options: InputOptions | None = None,
    target: Target | None = None,
) -> Iterator[Trial]:
    """Trials, each made when it is asked for. A caller who drops each in turn holds only one.

    The last ones aim at what differs in `target`.
    """
    scope, options = Scope(module, entry), options or InputOptions()
    if scope.arguments or options.shapes or options.ranges:
        search = _Search(scope, evaluator, options)
        yield from search.trials()
        # Nothing says what the user's own function makes of rare values.
        if target is not None and not _is_user_reference(evaluator):
            yield from search.aimed_trials(target, entry)
    else:
        refuse_huge_types(scope, options.max_bytes)
        yield Trial([], (), "no inputs", evaluator([], Arithmetic()), _is_user_reference(evaluator))


def _scope_in(module: Module, entry: str) -> Scope | None:
    return Scope(module, entry) if entry in functions(module) else None


def _is_user_reference(evaluator: Evaluator) -> bool:
    return bool(getattr(evaluator, "ignores_arithmetic", False))


class _Search:
    def __init__(self, scope: Scope, evaluator: Evaluator, options: InputOptions) -> None:
        self._scope, self._evaluator = scope, evaluator
        self._drawer = Drawer(scope, options, exact_sums=_is_user_reference(evaluator))
        self._is_cheap = self._drawer.cost < CHEAP
        read = [argument for argument in self._drawer.arguments if argument.usage.is_read]
        self._floats = [a.position for a in read if not is_discrete(a.dtype) and a.range is None]
        self._has_integers = any(is_discrete(argument.dtype) for argument in read)
        self._most_failures = 96 if self._is_cheap else 8
        self._failures = 0
        self._longest_run = 0.0
        self._fault: UndefinedBehaviour | None = None
        # What the first trial needed; later ones start from it.
        self._learned: Caution | None = None
        # The one trial that is held, and how it was made.
        self._held: list[Trial] = []
        self._recipe: Recipe | None = None

    def trials(self) -> Iterator[Trial]:
        for turn, plan in enumerate(self._drawer.plans):
            if not self._find(Recipe(plan, turn, self._learned or Caution())):
                continue
            self._improve()
            assert self._recipe is not None
            self._learned = self._learned or self._recipe.caution
            style = self._recipe.plan.style
            is_wiped = style.placing is not Placing.NOWHERE and self._quality() < _POOR
            gentler = self._recipe.with_style(name="inputs with few special values", placing=Placing.ONCE)
            yield self._held.pop()
            if is_wiped and self._is_cheap and not style.turn and turn < 5:
                yield from self._gentler(gentler)
        if self._learned is None:
            assert self._fault is not None
            if is_always_out_of_bounds(self._scope, self._fault):
                message = f"{self._fault}, unless the op never runs; it ran on all {self._failures} inputs"
                raise UndefinedBehaviour(self._fault.kind, message, self._fault.location)
            place = f" at {self._fault.location}" if self._fault.location else ""
            raise Unsupported(
                f"the source was undefined on all {self._failures} generated inputs ({self._fault}{place}); "
                "give --inputs, or --shape and --range",
                GapKind.NO_VALID_INPUTS,
                location=self._fault.location,
            )

    def aimed_trials(self, target: Target, entry: str) -> Iterator[Trial]:
        compiled = _scope_in(target.module, entry)
        last = compiled if target.lowered is None else _scope_in(target.lowered, entry)
        changes = EVERYTHING if last is None else find_changes(self._scope, last)
        if last is not None and last is not compiled and any(meaning(op).needs_finite for op in last.ops):
            # We lower these, with stock formulas, in a module that the reference may be unable to judge.
            changes = changes._replace(complexes=False)
        if any(changes):
            from mlirguard.inputs.aimed.candidates import Aim
            from mlirguard.inputs.aimed.search import aimed_trials

            assert self._learned is not None
            aim = Aim(self._scope, compiled or self._scope, changes, self._drawer, self._learned)
            if compiled is not None and last is compiled and aim.takes_real_scalars and aim.changed:
                aim.lanes = target.in_lanes()
            yield from aimed_trials(aim, self._evaluator, self._longest_run)

    def _gentler(self, recipe: Recipe) -> Iterator[Trial]:
        """NaN drowned most results. Try special values that leave results standing, and lone infinities."""
        confined = recipe.with_style(placing=Placing.CONFINED)
        if self._run(confined) and self._quality() < 1:
            yield self._held.pop()
        if self._run(recipe):
            yield self._held.pop()

    def _run(self, recipe: Recipe) -> bool:
        """Hold the trial of `recipe`, if the source is defined on it."""
        self._held.clear()
        arguments, label = self._drawer.draw(recipe)
        started = time.process_time()
        try:
            expected = self._evaluator(arguments, Arithmetic())
        except UndefinedBehaviour as fault:
            is_new = self._fault is None or fault.location != self._fault.location
            if self._learned is None and is_new and is_inevitable(self._scope, fault):
                raise
            # A copy, since the traceback would keep the arguments alive.
            self._fault = UndefinedBehaviour(fault.kind, fault.message, fault.location)
            self._failures += 1
            return False
        self._longest_run = max(self._longest_run, time.process_time() - started)
        self._held.append(
            Trial(arguments, recipe.plan.style.kinds, label, expected, _is_user_reference(self._evaluator))
        )
        self._recipe = recipe
        return True

    def _find(self, first: Recipe) -> bool:
        for attempt, recipe in enumerate(self._retreats(first)):
            if attempt and self._failures >= self._most_failures:
                break
            if self._run(replace(recipe, attempt=attempt)):
                return True
        return False

    def _retreats(self, recipe: Recipe) -> Iterator[Recipe]:
        """`recipe`, and then ever tamer forms of it."""
        yield recipe
        if self._drawer.has_dynamic_sizes and self._fault is not None and self._fault.kind != "assertion":
            place, equal = self._fault.location, recipe.with_caution(equal_sizes=True)
            yield equal
            # Equal sizes hide swapped axes, so they stay only if they got the run further.
            recipe = equal if self._fault.location != place else recipe
        start = recipe.caution.tameness
        careful = recipe.with_caution(tameness=max(start, 1))
        yield careful
        has_specials = recipe.plan.style.placing is not Placing.NOWHERE and bool(self._floats)
        if has_specials:
            for specials in _FEWER_SPECIALS:
                yield careful.with_style(specials=frozenset(specials))
        # With no integers to tame, these are fresh draws of the sizes and values.
        for tameness in range(max(start, 2), TAMEST + 1) if self._has_integers else (1, 1):
            yield careful.with_caution(tameness=tameness)
        if has_specials:
            if recipe.plan.style.base is not Base.MIXED:
                return
            careful = careful.with_style(placing=Placing.NOWHERE)
            yield careful
        if self._floats:
            careful = careful.with_style(exponents=(0, 0)) if self._learned else careful
            for tameness in (1, 3, TAMEST) if self._has_integers else (1,):
                for domain in _DOMAINS:
                    yield careful.with_caution(tameness=tameness, domain=domain, exempt=frozenset())

    def _improve(self) -> None:
        """If too few results are ordinary numbers, look for a domain or a scale that gives more."""
        assert self._recipe is not None
        best, score = self._recipe, self._quality()
        style = best.plan.style
        is_wild = not style.keeps_domain or (
            style.placing is not Placing.NOWHERE and style.base is not Base.MIXED
        )
        if is_wild or score >= (_GOOD if self._learned is None and self._is_cheap else _POOR):
            return
        first = best
        for recipe in self._alternatives(first):
            if self._run(recipe) and (quality := self._quality()) > score + 0.05:
                best, score = recipe, quality
                if score >= _GOOD:
                    break
        if best.caution.domain is not first.caution.domain and self._is_cheap:
            best = self._relaxed(best, score)
        if not self._held or self._recipe is not best:
            self._run(best)

    def _alternatives(self, recipe: Recipe) -> Iterator[Recipe]:
        if recipe.plan.style.placing is Placing.CONFINED:
            yield recipe.with_style(specials=frozenset({ZERO}))
        ordered = [recipe.with_caution(tameness=4)] * (self._has_integers and recipe.caution.tameness < 4)
        if self._floats:
            confined = [recipe.with_caution(domain=domain, exempt=frozenset()) for domain in _DOMAINS]
            *smaller, larger = (recipe.with_caution(exponent=exponent) for exponent in (-2, -5, 3))
            staggered = [recipe.with_caution(stagger=sign) for sign in (-1, 1) if len(self._floats) > 1]
            ordered = [confined[0], *smaller, *confined[1:], larger, *ordered, *staggered]
        yield from ordered if self._is_cheap and self._learned is None else ordered[:3]

    def _relaxed(self, recipe: Recipe, score: float) -> Recipe:
        """Give each argument its own domain back, if the results do not suffer."""
        for position in self._floats if 1 < len(self._floats) <= _MOST_RELAXED else ():
            freer = recipe.with_caution(exempt=recipe.caution.exempt | {position})
            if self._run(freer) and self._quality() >= score:
                recipe = freer
        return recipe

    def _quality(self) -> float:
        """The share of ordinary numbers in the poorest output. Results that are all alike count for less."""
        shares, varied, large = [1.0], False, False
        for output in self._held[0].expected.outputs:
            values = sample_of(output.array)
            if not values.size or (output.kind == "argument" and 0 in output.array.strides):
                continue
            good = np.ones(values.size, bool) if is_discrete(values.dtype) else np.isfinite(widen(values))
            if output.undefined is not None:
                good &= ~sample_of(np.broadcast_to(output.undefined, output.array.shape))
            shares.append(float(good.mean()))
            varied |= bool((values != values[0]).any())
            large |= values.size >= _CONSTANT_FROM and not is_discrete(values.dtype)
        return min(shares) * (0.4 if large and not varied and self._learned is None else 1)
