"""What an op is stands in the table, and what it means in an engine's dialect modules. Nowhere else."""

import ast
import re

from helpers.product import ROOT

from mlirguard import ops

# Besides the folders named `dialects`.
RULES_BY_OP = (
    "mlirguard/ops/",
    # These lie below the table.
    "mlirguard/ir/reading/upgrades",
    "mlirguard/ir/symbols.py",
    # Which stock pass or rewrite lowers which op, and which ops the JIT itself has built.
    "mlirguard/jit/lowering/passes.py",
    "mlirguard/jit/lowering/prelowered.py",
    "mlirguard/jit/lowering/roundings.py",
    "mlirguard/jit/guards/calls.py",
    "mlirguard/jit/guards/hoisting.py",
)
DIALECTS = "|".join(sorted({ops.dialect_of(name) for name in ops.names()}))


def is_op_name(node):
    if not isinstance(node, ast.Constant) or not isinstance(node.value, str):
        return False
    return node.value in ops.TABLE or re.fullmatch(rf"({DIALECTS})\.", node.value) is not None


def names_asked_about(tree):
    """Those in a comparison, a collection or a test of a prefix. A name that builds an op is an argument."""
    for node in ast.walk(tree):
        is_prefix_test = isinstance(node, ast.Call) and getattr(node.func, "attr", "") == "startswith"
        if is_prefix_test or isinstance(node, ast.Compare | ast.Tuple | ast.Set | ast.List | ast.Subscript):
            yield from filter(is_op_name, ast.iter_child_nodes(node))
        elif isinstance(node, ast.Dict):
            yield from filter(is_op_name, node.keys)


def test_asking_is_told_from_building():
    asking = 'op.name == "scf.for" or op.name in ("scf.if",) or op.name.startswith("linalg.")'
    assert len(list(names_asked_about(ast.parse(asking)))) == 3
    assert not list(names_asked_about(ast.parse('create("scf.for", operands)')))


def test_no_other_module_asks_for_an_op_by_name():
    paths = [path.relative_to(ROOT) for top in ("mlirguard", "passes") for path in (ROOT / top).rglob("*.py")]
    found = [
        f"{path}:{node.lineno}: {node.value}"
        for path in paths
        if "dialects" not in path.parts and not str(path).startswith(RULES_BY_OP)
        for node in names_asked_about(ast.parse((ROOT / path).read_text()))
    ]
    assert not found, "\n".join(found)
