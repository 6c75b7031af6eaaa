"""Scalars: arith, and the same ops in the index and llvm dialects."""

from __future__ import annotations

from mlirguard.lifetimes.dialects.table import plain_access, transfer
from mlirguard.lifetimes.domain.scalars import LARGEST_COUNT, limits
from mlirguard.lifetimes.domain.values import Cases, Term, as_constant, constant, merge, merge_cases
from mlirguard.lifetimes.machine import Machine
from mlirguard.model.program import Kind, Node
from mlirguard.ops import Role, folding
from mlirguard.ops.folding import wrap

_SIGN_EXTENDING = (
    "arith.extsi",
    "arith.index_cast",
    "arith.trunci",
    "index.casts",
    "llvm.sext",
    "llvm.trunc",
)
_ZERO_EXTENDING = ("arith.extui", "arith.index_castui", "index.castu", "llvm.zext")
# By predicate number: for which of less, equal, greater and unordered a comparison of floats holds.
_FLOAT_OUTCOMES = (
    "",
    "e",
    "g",
    "ge",
    "l",
    "le",
    "lg",
    "leg",
    "eu",
    "gu",
    "geu",
    "lu",
    "leu",
    "lgu",
    "u",
    "legu",
)


def _on_integers(machine: Machine, node: Node) -> bool:
    kinds = machine.program.kinds
    return all(kinds[value] in (Kind.FLAG, Kind.INTEGER) for value in (*node.operands, *node.results))


@transfer(Role.SCALAR)
def pure(machine: Machine, node: Node) -> None:
    """Nothing is known of the results, except that the same operands give the same ones."""
    program = machine.program
    if node.regions or program.references([*node.operands, *node.results]):
        plain_access(machine, node)
        return
    attributes = tuple((name, node.op.attributes[name]) for name in node.op.attributes)
    operands = [machine.cases(value) for value in node.operands]
    for position, result in enumerate(node.results):
        function = (node.name, attributes, position, program.type_of(result))
        machine.set_cases(result, machine.scalars.apply(function, operands, program.widths[result], result))


@transfer(Role.CONSTANT)
def constant_op(machine: Machine, node: Node) -> None:
    result = node.results[0]
    number = folding.integer_of(node.attribute("value"), machine.program.widths[result])
    if machine.program.kinds[result] is Kind.REFERENCE:
        machine.forget(node.results)
    elif number is None:
        pure(machine, node)
    else:
        machine.set_cases(result, constant(number))


@transfer(*folding.BINARY_OPS)
def binary_op(machine: Machine, node: Node) -> None:
    if not _on_integers(machine, node):
        pure(machine, node)
        return
    logic, name, result = machine.logic, folding.BINARY_OPS[node.name], node.results[0]
    if machine.program.kinds[result] is Kind.FLAG and name in ("andi", "ori", "xori"):
        a, b = map(machine.flag, node.operands)
        if name == "xori":
            machine.values[result] = logic.select(a, b ^ 1, b)
        else:
            machine.values[result] = logic.both(a, b) if name == "andi" else logic.either(a, b)
    else:
        machine.set_cases(result, combine(machine, result, name, *map(machine.cases, node.operands)))


def combine(machine: Machine, result: int, name: str, first: Cases, second: Cases) -> Cases:
    """A binary op, by arith's name for it, in the width of `result`."""
    return machine.scalars.binary(name, first, second, machine.program.widths[result], result)


@transfer("arith.cmpi", "index.cmp", "llvm.icmp")
def compare_integers(machine: Machine, node: Node) -> None:
    if machine.program.references(node.operands) and not machine.program.is_tensor(node.operands[0]):
        machine.forget(node.results)
        return
    if not _on_integers(machine, node):
        pure(machine, node)
        return
    predicate = folding.predicate_of(node.attribute("pred" if node.name == "index.cmp" else "predicate"))
    first, second = map(machine.cases, node.operands)
    width = machine.program.widths[node.operands[0]]
    _note_sign_test(machine, node, predicate)
    if predicate in ("eq", "ne"):
        machine.values[node.results[0]] = machine.scalars.equal(first, second, width) ^ (predicate == "ne")
        return
    signed, order = predicate[0] == "s", predicate[1:]
    first, second = (second, first) if order in ("gt", "le") else (first, second)
    machine.values[node.results[0]] = machine.scalars.less(first, second, width, signed) ^ order.endswith("e")


def _note_sign_test(machine: Machine, node: Node, predicate: str) -> None:
    """A comparison with a literal that tells apart numbers which are no counts shows that it expects them."""
    sides = ((node.operands, ("slt", "sge")), (node.operands[::-1], ("sgt", "sle")))
    for (tested, literal), below_zero in sides:
        number = None if machine.program.literal(literal) is None else as_constant(machine.cases(literal))
        if number is not None and not (1 if predicate in below_zero else 0) <= number < LARGEST_COUNT:
            for symbol, offset in machine.cases(tested):
                if symbol and (number or not offset):
                    symbol.sign_tested = True


@transfer("arith.cmpf")
def compare_floats(machine: Machine, node: Node) -> None:
    """Two floats compare in one of four ways, whichever predicate asks."""
    logic, scalars, result = machine.logic, machine.scalars, node.results[0]
    if machine.program.kinds[result] is not Kind.FLAG:
        pure(machine, node)
        return
    wanted = _FLOAT_OUTCOMES[node.attribute("predicate").value]
    first, second = node.operands
    if first > second:
        first, second, wanted = second, first, wanted.translate(str.maketrans("lg", "gl"))
    operands = [machine.cases(first), machine.cases(second)]
    outcome = scalars.apply("order", operands, 64, result, bounds=lambda *_: (0, 3))
    machine.values[result] = logic.any_of(
        scalars.equal(outcome, constant("legu".index(letter)), 64) for letter in wanted
    )


@transfer(Role.SELECT)
def select(machine: Machine, node: Node) -> None:
    condition, then, otherwise = node.operands
    if machine.program.kinds[condition] is not Kind.FLAG:
        (plain_access if machine.program.references(node.operands) else pure)(machine, node)
        return
    flag = machine.flag(condition)
    options = [(flag, machine.get(then)), (flag ^ 1, machine.get(otherwise))]
    machine.values[node.results[0]] = merge(machine.logic, [option for option in options if option[0]])


@transfer(*_SIGN_EXTENDING, *_ZERO_EXTENDING)
def change_width(machine: Machine, node: Node) -> None:
    if not _on_integers(machine, node):
        pure(machine, node)
        return
    logic, scalars, result = machine.logic, machine.scalars, node.results[0]
    old, new = machine.program.widths[node.operands[0]], machine.program.widths[result]
    least, most = limits(min(old, new))

    def fold(term: Term) -> Term | None:
        symbol, offset = term
        if symbol is None:
            return None, wrap(offset, new)
        return term if old == new or least <= symbol.low + offset <= symbol.high + offset <= most else None

    cases = scalars.apply(
        "resize", [machine.cases(node.operands[0])], new, result, fold, lambda _: (least, most), old
    )
    if node.name in _ZERO_EXTENDING and new > old:
        negative = scalars.less(cases, constant(0), new)
        raised = scalars.add(cases, constant(wrap(1 << old, new)), new, result)
        cases = merge_cases(logic, [(negative, raised), (negative ^ 1, cases)])
    machine.set_cases(result, cases)


@transfer("ub.poison", "llvm.mlir.poison", "llvm.mlir.undef", "llvm.mlir.zero")
def undefined(machine: Machine, node: Node) -> None:
    machine.forget(node.results)
