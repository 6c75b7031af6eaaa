"""Follows control from the start of a task, up to the waits that imply its end."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Iterator
from typing import NamedTuple, TypeAlias

from mlirguard.lifetimes.value_flow import ValueFlow
from mlirguard.model.program import Block, Function, Node
from mlirguard.ops import Role, Storage

# The tokens, values and groups that are ready only once the task has ended.
Handles: TypeAlias = frozenset[int]
_Place: TypeAlias = tuple[Block, int, Handles]

_HANDLE_TYPES = ("!async.token", "!async.value", "!gpu.async.token")
_ADDING = ("async.add_to_group", "async.runtime.add_to_group")


class Clash(NamedTuple):
    """An op that may end a buffer which the task still uses."""

    end: Node
    # That buffer, if nothing can have waited in between.
    operand: int | None = None


def is_coroutine(function: Function | None) -> bool:
    return function is not None and any(block.nodes[-1].role is Role.SUSPEND for block in function.blocks)


def may_start_a_task(node: Node) -> bool:
    does_work = node.role not in (Role.WAIT, Role.ALLOCATION, Role.FREE)
    return (node.facts.may_run_late and does_work and bool(node.results)) or is_coroutine(node.callee)


def _mapped(handles: Handles, pairs: Iterable[tuple[int, int]]) -> Handles:
    pairs = list(pairs)
    return handles - {to for _, to in pairs} | {to for source, to in pairs if source in handles}


class Awaiting:
    def __init__(self, flow: ValueFlow) -> None:
        self._flow, self._program = flow, flow.program
        regions = [function.blocks for function in flow.program.functions.values()]
        regions += [region for node in flow.program.nodes for region in node.regions]
        self._places = {
            n: (block, i) for blocks in regions for block in blocks for i, n in enumerate(block.nodes)
        }
        self.first_clash = functools.cache(self._first_clash)
        self._frees = functools.cache(self._find_frees)

    def _handles(self, node: Node) -> Handles:
        return frozenset(r for r in node.results if str(self._program.type_of(r)).startswith(_HANDLE_TYPES))

    def _sites(self, values: Iterable[int]) -> set[Node]:
        origins = self._flow.origins(self._program.references(list(values)), from_any_caller=True)
        owners = (self._program.owners[value] for value in origins)
        return {node for node in owners if node and node.role in (Role.ALLOCATION, Role.CALL)}

    def _find_frees(self, node: Node) -> list[tuple[Node, set[Node]]]:
        """Those in `node` and in what it calls, each with the ops that may have made its buffer."""
        pending, seen, found = node.walk(), set(), []
        for inner in pending:
            if inner.facts.can_free:
                found.append((inner, self._sites(inner.operands[i] for i in inner.facts.frees(inner.op))))
            if inner.callee is not None and inner.callee not in seen:
                seen.add(inner.callee)
                pending += inner.callee.nodes
        return found

    def _first_clash(self, start: Node) -> Clash | None:
        inside = start.walk()
        used = {value for node in inside for value in self._program.references(node.operands)}
        sites = self._sites(used) - set(inside)
        block, index = self._places[start]
        pending: list[_Place] = [(block, index + 1, self._handles(start))] if sites else []
        seen = set(pending)
        for place in pending:
            for step in self._steps(*place, sites):
                if isinstance(step, Node):
                    return Clash(step, self._surely_freed(start, step))
                if step not in seen:
                    seen.add(step)
                    pending.append(step)
        return None

    def _surely_freed(self, start: Node, end: Node) -> int | None:
        (block, first), (other, last) = self._places[start], self._places[end]
        between = (inner for node in block.nodes[first + 1 : last + 1] for inner in node.walk())
        if other is not block or last < first or end.role is not Role.FREE:
            return None
        if any(node.facts.may_run_late or node.role is Role.CALL for node in between):
            return None
        users = [start, *(start.body.nodes if start.role is Role.TASK else ())]
        accessed = {n.operands[i] for n in users for i in (*n.facts.reads(n.op), *n.facts.writes(n.op))}
        return next((operand for operand in end.operands if operand in accessed), None)

    def _steps(self, block: Block, index: int, handles: Handles, sites: set[Node]) -> Iterator[Node | _Place]:
        """The ops that end one of the buffers of `sites`, and the places where the search goes on."""
        for node in block.nodes[index:-1]:
            if self._waits_first(node, handles):
                if not (later := self._handles(node)) or (node.callee and not is_coroutine(node.callee)):
                    return
                handles |= later
                continue
            handles -= set(node.results)
            ends = [free for free, freed in self._frees(node) if freed & sites]
            if node.name in _ADDING and node.operands[0] in handles:
                handles |= {node.operands[1]}
            elif node.role in (Role.LOOP, Role.CHOICE, Role.SCOPE) and (
                ends or any(value in handles for inner in node.walk() for value in inner.operands)
            ):
                handles = _mapped(handles, self._program.handed_on(node))
                yield from ((region[0], 0, handles) for region in node.regions if region)
                if node.role is Role.SCOPE or (len(node.regions) > 1 and all(node.regions)):
                    return
            else:
                yield from ends
        yield from self._leaving(block.nodes[-1], handles, sites)

    def _waits_first(self, node: Node, handles: Handles) -> bool:
        """Whether `node` waits for one of `handles` before it frees anything."""
        if any(node.operands[position] in handles for position in node.facts.awaits(node.op)):
            return True
        if node.role is Role.TASK:
            return self._surely_waits(node.body, handles, set())
        if node.callee is not None and handles.intersection(node.operands):
            own = _mapped(frozenset(handles), zip(node.arguments(), node.callee.parameters, strict=True))
            return self._surely_waits(node.callee.blocks[0], own, set())
        return False

    def _surely_waits(self, block: Block, handles: Handles, seen: set[Block]) -> bool:
        for node in block.nodes:
            blocks = node.role is Role.WAIT and not self._handles(node)
            if (blocks and handles.intersection(node.operands)) or node.name == "async.runtime.set_error":
                return True
            if self._frees(node):
                return False
        following = _successors(block.nodes[-1])
        return bool(following) and all(
            target not in seen and self._surely_waits(target, handles, seen | {block})
            for target, _ in following
        )

    def _leaving(self, last: Node, handles: Handles, sites: set[Node]) -> Iterator[Node | _Place]:
        parent, function = last.parent, last.function
        if last.successors:
            for target, values in _successors(last):
                yield target, 0, _mapped(handles, zip(values, target.arguments, strict=False))
            return
        if parent is None or parent.facts.ends_stack_buffers or parent.role is Role.LOOP:
            scope = function.nodes if parent is None else parent.walk()
            if any(site.facts.allocates is Storage.STACK and site in scope for site in sites):
                yield last
        if parent is None:
            for call in function.callers:
                pairs = [*zip(function.parameters, call.arguments(), strict=True)]
                pairs += zip(last.operands, call.results, strict=False)
                yield self._after(call, frozenset(to for source, to in pairs if source in handles))
            return
        handles = _mapped(handles, self._program.handed_on(last))
        if parent.role in (Role.LOOP, Role.THREADS):
            yield from ((region[0], 0, handles) for region in parent.regions)
        yield self._after(parent, handles)

    def _after(self, node: Node, handles: Handles) -> _Place:
        block, index = self._places[node]
        return block, index + 1, handles


def _successors(last: Node) -> list[tuple[Block, tuple[int, ...]]]:
    return last.branches()[1:2] if last.role is Role.SUSPEND else last.branches()
