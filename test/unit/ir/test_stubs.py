"""Our stubs say nothing that the real bindings lack."""

import ast
import importlib
from pathlib import Path

import pytest

from mlirguard.ir.bindings import ir

STUBS = sorted((Path(__file__).parents[3] / "stubs" / "torch_mlir").glob("[!_]*.pyi"))
# Stub-only classes that lend a base the members of its subclasses.
LENDERS = {"_MembersOfTypeSubclasses": ir.Type, "_MembersOfAttributeSubclasses": ir.Attribute}


def classes_of(stub):
    return {node.name: node for node in ast.parse(stub.read_text()).body if isinstance(node, ast.ClassDef)}


def members_of(node):
    for member in node.body:
        if isinstance(member, ast.FunctionDef):
            yield member.name
        elif isinstance(member, ast.AnnAssign):
            yield member.target.id
        elif isinstance(member, ast.Assign):
            yield member.targets[0].id


def is_stub_only(node):
    return any(ast.unparse(decorator) == "type_check_only" for decorator in node.decorator_list)


@pytest.mark.parametrize("stub", STUBS, ids=lambda stub: stub.stem)
def test_every_stubbed_class_has_its_bases_and_members(stub):
    module, classes = importlib.import_module(f"torch_mlir.{stub.stem}"), classes_of(stub)
    missing = []
    for name, node in classes.items():
        if is_stub_only(node):
            continue
        real, members = getattr(module, name), list(members_of(node))
        for base in (ast.unparse(base).partition("[")[0] for base in node.bases):
            if base in classes and not is_stub_only(classes[base]):
                assert issubclass(real, getattr(module, base))
            elif base in classes and base not in LENDERS:
                members += members_of(classes[base])
        missing += [f"{name}.{member}" for member in members if member not in dir(real)]
    assert missing == []


@pytest.mark.parametrize("lender", LENDERS)
def test_every_lent_member_belongs_to_a_subclass(lender):
    subclasses = [
        real for real in vars(ir).values() if isinstance(real, type) and issubclass(real, LENDERS[lender])
    ]
    members = members_of(classes_of(next(stub for stub in STUBS if stub.stem == "ir"))[lender])
    assert [member for member in members if not any(hasattr(real, member) for real in subclasses)] == []
