"""The table of op facts, held against what the reference really does."""

import itertools
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import pytest
from helpers.reference import random_arguments

from mlirguard import ops
from mlirguard.ir.reading.parsing import parse
from mlirguard.ops import Role, Storage
from mlirguard.reference import Reference, covered_ops
from mlirguard.reference.listening import Effect, Listener
from mlirguard.reference.memory import MemRef

PROGRAMS = sorted(Path(__file__).parent.rglob("*.mlir"))
ON_BUFFERS = (
    Role.ALLOCATION,
    Role.ATOMIC,
    Role.COPY,
    Role.FREE,
    Role.GLOBAL,
    Role.LOAD,
    Role.STORE,
    Role.VIEW,
)


@pytest.fixture(scope="module")
def executions():
    """Each execution of an op that takes or gives a memref, with the accesses that it made itself."""
    found, pending = [], defaultdict(set)

    def on_op(executed):
        if MemRef in map(type, (*executed.operands, *executed.results)):
            found.append((executed, pending.pop(executed.op, set())))

    def on_access(access):
        pending[access.op].add((access.effect, access.buffer))

    # Handles to ops die with their module.
    modules = {text: parse(text) for text in map(Path.read_text, PROGRAMS)}
    for text, module in modules.items():
        Reference(module, "f", fast=False)(random_arguments(text), listener=Listener(on_op, on_access))
    assert not pending
    yield found


def declared(executed):
    """(effect, position, buffer) for each memref operand of which the table says something."""
    facts = ops.facts(executed.op.name)
    return [
        (effect, position, executed.operands[position].buffer)
        for effect, positions in zip(Effect, (facts.reads, facts.writes, facts.frees), strict=True)
        for position in positions(executed.op.op)
        if type(executed.operands[position]) is MemRef
    ]


def test_every_covered_op_has_an_entry():
    lowered = [name for name in covered_ops() if ops.dialect_of(name) not in ops.ON_VALUES_ALONE]
    assert [name for name in lowered if ops.facts(name).role is Role.UNKNOWN] == []


def test_the_programs_run_every_op_on_buffers(executions):
    without_memrefs = ("tensor", "ml_program", "llvm")
    wanted = {name for name in covered_ops() if ops.dialect_of(name) not in without_memrefs}
    assert wanted.intersection(ops.names(*ON_BUFFERS)) - {e.op.name for e, _ in executions} == set()


def test_no_op_makes_an_access_that_the_table_lacks(executions):
    for executed, made in executions:
        facts, allowed = ops.facts(executed.op.name), {(e, buffer) for e, _, buffer in declared(executed)}
        if facts.allocates:
            allowed.add((Effect.WRITE, executed.results[0].buffer))
        if facts.view and type(executed.results[0]) is not MemRef:
            # To the table, a tensor is a view of its buffer. The reference copies it.
            allowed.add((Effect.READ, executed.operands[0].buffer))
        assert made <= allowed or facts.role is Role.CALL, executed.op.name


def test_each_access_in_the_table_is_made_by_some_run(executions):
    is_made = defaultdict(bool)
    for executed, made in executions:
        # The table lets these read operands that their bodies may ignore.
        may_not_read = ops.facts(executed.op.name).role in (Role.STRUCTURED, Role.COMPUTE)
        for effect, position, buffer in declared(executed):
            if not (may_not_read and effect is Effect.READ):
                is_made[executed.op.name, effect, position] |= (effect, buffer) in made
    assert [key for key, made in is_made.items() if not made] == []


def test_results_share_a_buffer_just_where_the_table_says(executions):
    for executed, _ in executions:
        facts = ops.facts(executed.op.name)
        given = [x.buffer if type(x) is MemRef else None for x in executed.operands]
        if not executed.results or type(executed.results[0]) is not MemRef or (not any(given) and facts.view):
            continue
        buffer = executed.results[0].buffer
        if facts.view:
            assert buffer is given[0], executed.op.name
        elif facts.allocates:
            assert buffer not in given, executed.op.name
            assert buffer.owner == {Storage.HEAP: "heap", Storage.STACK: "stack"}[facts.allocates]
        elif buffer in given:
            assert ops.handed_on(executed.op.op) or facts.role in (Role.SELECT, Role.CALL), executed.op.name


def test_the_rarer_dialects_load_when_they_are_asked_for():
    script = """
import os, pkgutil, sys
from mlirguard.reference import covered_ops, dialects
from mlirguard.reference.registry import SEMANTICS

assert "tosa.add" not in SEMANTICS
for names in sys.argv[1:]:
    if os.fork() == 0:
        os._exit(not all(SEMANTICS[name] for name in names.split()))
    assert os.wait()[1] == 0, names
covered_ops()
assert all(each.name in sys.modules for each in pkgutil.walk_packages(dialects.__path__, dialects.__name__ + "."))
"""
    dialects = [" ".join(names) for _, names in itertools.groupby(covered_ops(), ops.dialect_of)]
    subprocess.run([sys.executable, "-c", script, *dialects], check=True)
