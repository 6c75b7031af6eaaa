"""Writes the text of an expansion, a line at a time."""

from __future__ import annotations

import contextlib
import functools
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

from torch_mlir import ir

DYNAMIC = ir.ShapedType.get_dynamic_size()


class Value(NamedTuple):
    """Stands where an operand can."""

    name: str
    type: Any

    def __str__(self) -> str:
        return self.name


def joined(items: Iterable[object]) -> str:
    return ", ".join(map(str, items))


def is_tensor(value: Any) -> bool:
    return isinstance(value.type, ir.RankedTensorType)


def tensor_type(shape: Sequence[int], element: Any) -> ir.Type:
    return ir.RankedTensorType.get(list(shape), element)


def memref_type(like: Any) -> ir.Type:
    """Contiguous."""
    return ir.MemRefType.get(like.shape, like.element_type)


def any_strides(shape: Sequence[int], element: Any) -> ir.Type:
    layout = ir.StridedLayoutAttr.get(DYNAMIC, [DYNAMIC] * len(shape))
    return ir.MemRefType.get(list(shape), element, layout)


def mixed(static: Iterable[int], dynamic: Iterable[Any]) -> list[Any]:
    """Numbers, with the next of `dynamic` wherever one is not known."""
    rest = iter(dynamic)
    return [next(rest) if number == DYNAMIC else number for number in static]


def affine_map(rank: int, results: Iterable[int]) -> str:
    return f"affine_map<({joined(f'd{i}' for i in range(rank))}) -> ({joined(f'd{i}' for i in results)})>"


class Code:
    def __init__(self) -> None:
        self._lines: list[str] = []
        self._count = 0

    def __call__(self, op: str, type_: Any = None) -> Value:
        """Write an op that has one result."""
        result = Value(self.name(), type_)
        self.line(f"{result} = {op}")
        return result

    def several(self, count: int, op: str) -> list[str]:
        name = self.name()
        self.line(f"{name}:{count} = {op}" if count else op)
        return [f"{name}#{i}" for i in range(count)]

    def name(self) -> str:
        self._count += 1
        return f"%v{self._count}"

    def line(self, text: str) -> None:
        self._lines.append(text)

    def text(self, *results: Any) -> str:
        end = f"return {joined(results)} : {joined(value.type for value in results)}" if results else ""
        return "\n".join([*self._lines, end])

    # ---- Numbers ----

    def index(self, number: Any) -> Any:
        return self(f"arith.constant {number} : index") if isinstance(number, int) else number

    def arith(self, op: str, left: Any, right: Any) -> Value:
        """On indices. `op` may hold a predicate, as `cmpi slt,` does."""
        return self(f"arith.{op} {self.index(left)}, {self.index(right)} : index")

    def all_of(self, conditions: Iterable[Any], op: str = "andi") -> Value:
        result = self(f"arith.constant {'true' if op == 'andi' else 'false'}")
        for condition in conditions:
            result = self(f"arith.{op} {result}, {condition} : i1")
        return result

    def require(self, condition: Any, message: str) -> None:
        self.line(f'cf.assert {condition}, "{message}"')

    def converted(self, value: Any, source: Any, target: Any) -> Any:
        """From one float type to another."""
        if source == target:
            return value
        return self(
            f"arith.{'extf' if target.width > source.width else 'truncf'} {value} : {source} to {target}"
        )

    # ---- Tensors and buffers ----

    def size(self, value: Any, axis: int) -> Any:
        if (size := value.type.shape[axis]) != DYNAMIC:
            return size
        return self(
            f"{'tensor' if is_tensor(value) else 'memref'}.dim {value}, {self.index(axis)} : {value.type}"
        )

    def sizes(self, value: Any) -> list[Any]:
        return [self.size(value, axis) for axis in range(value.type.rank)]

    def dynamic_sizes(self, value: Any) -> list[Any]:
        return [size for size in self.sizes(value) if not isinstance(size, int)]

    def count(self, value: Any) -> Any:
        return functools.reduce(lambda a, b: self.arith("muli", a, b), self.sizes(value), self.index(1))

    def require_sizes(self, value: Any, dynamic: Sequence[Any]) -> None:
        for size, stated in zip(self.dynamic_sizes(value), dynamic, strict=True):
            self.require(self.arith("cmpi eq,", size, stated), "a size is not the one that is stated")

    def empty(self, sizes: Sequence[Any], element: Any) -> Value:
        type_ = tensor_type([size if isinstance(size, int) else DYNAMIC for size in sizes], element)
        return self(f"tensor.empty({joined(s for s in sizes if not isinstance(s, int))}) : {type_}", type_)

    def filled(self, sizes: Sequence[Any], element: Any, number: str = "0.0") -> Value:
        empty, scalar = self.empty(sizes, element), self(f"arith.constant {number} : {element}")
        return self(
            f"linalg.fill ins({scalar} : {element}) outs({empty} : {empty.type}) -> {empty.type}", empty.type
        )

    def as_tensor(self, value: Any) -> Any:
        """What a vector holds, or what a buffer holds now."""
        if is_tensor(value):
            return value
        type_ = tensor_type(value.type.shape, value.type.element_type)
        if isinstance(value.type, ir.VectorType):
            empty, start = self.empty(type_.shape, type_.element_type), joined([self.index(0)] * type_.rank)
            return self(f"vector.transfer_write {value}, {empty}[{start}] : {value.type}, {type_}", type_)
        view = self(f"bufferization.to_tensor {value} restrict : {value.type} to {type_}")
        return self(f"bufferization.alloc_tensor() copy({view}) : {type_}", type_)

    def readable(self, value: Any) -> Any:
        """In a form that `load` takes."""
        return self.as_tensor(value) if isinstance(value.type, ir.VectorType) else value

    def copy_into(self, tensor: Any, buffer: Any) -> None:
        type_ = tensor_type(buffer.type.shape, buffer.type.element_type)
        if tensor.type != type_:
            tensor = self(f"tensor.cast {tensor} : {tensor.type} to {type_}")
        types = f"({type_}, {buffer.type}) -> ()"
        self.line(f"bufferization.materialize_in_destination {tensor} in writable {buffer} : {types}")

    def load(self, source: Any, indices: Sequence[Any]) -> Value:
        op, place = "tensor.extract" if is_tensor(source) else "memref.load", joined(map(self.index, indices))
        return self(f"{op} {source}[{place}] : {source.type}", source.type.element_type)

    def load_or(self, source: Any, indices: Sequence[Any], padding: Any, *conditions: Any) -> Value:
        """`padding` outside `source`, and where one of `conditions` does not hold."""
        pairs = zip(indices, self.sizes(source), strict=True)
        inside = self.all_of([*conditions, *(self.arith("cmpi ult,", index, size) for index, size in pairs)])
        safe = [self(f"arith.select {inside}, {index}, {self.index(0)} : index") for index in indices]
        element = source.type.element_type
        return self(f"arith.select {inside}, {self.load(source, safe)}, {padding} : {element}", element)

    @contextlib.contextmanager
    def generic(
        self, output: Any, axes: Sequence[int] | None = None, inputs: Sequence[tuple[Any, Sequence[int]]] = ()
    ) -> Iterator[Generic]:
        """A `linalg.generic`. `axes` and `inputs` give the loop of each axis; the other loops reduce."""
        operands = [*inputs, (output, range(output.type.rank) if axes is None else axes)]
        loops = sorted({loop for _, used in operands for loop in used})
        maps = joined(affine_map(len(loops), map(loops.index, used)) for _, used in operands)
        kinds = joined('"parallel"' if loop in operands[-1][1] else '"reduction"' for loop in loops)
        ins = f"ins({joined(v for v, _ in inputs)} : {joined(v.type for v, _ in inputs)})" if inputs else ""
        head = f"linalg.generic {{indexing_maps = [{maps}], iterator_types = [{kinds}]}} {ins}"
        results = self.several(int(is_tensor(output)), f"{head} outs({output} : {output.type}) {{")
        elements = [Value(self.name(), value.type.element_type) for value, _ in operands]
        self.line(f"^bb0({joined(f'{element}: {element.type}' for element in elements)}):")
        body = Generic(self, loops, elements, [Value(name, output.type) for name in results])
        yield body
        self.line(f"linalg.yield {body.yielded} : {output.type.element_type}")
        self.line(f"}} -> {output.type}" if results else "}")


class Generic:
    def __init__(self, code: Code, loops: list[int], elements: list[Value], results: list[Value]) -> None:
        self._code, self._loops = code, loops
        # Those of the inputs, and then that of the output.
        self.elements = elements
        self.results = results
        self.yielded: Any = elements[-1]

    def indices(self) -> list[Value]:
        return [self._code(f"linalg.index {position} : index") for position in range(len(self._loops))]


class Updates(Code):
    """Loops that store into `outputs`, whether those are buffers, or tensors that must be carried."""

    def __init__(self, *outputs: Any) -> None:
        super().__init__()
        self.outputs = list(outputs)
        self._types = [output.type for output in outputs if is_tensor(output)]

    def store(self, value: Any, output: int, indices: Sequence[Any]) -> None:
        target, place = self.outputs[output], joined(map(self.index, indices))
        if self._types:
            self.outputs[output] = self(
                f"tensor.insert {value} into {target}[{place}] : {target.type}", target.type
            )
        else:
            self.line(f"memref.store {value}, {target}[{place}] : {target.type}")

    @contextlib.contextmanager
    def loops(
        self, sizes: Sequence[Any], start: int = 0, carried: list[Any] | None = None
    ) -> Iterator[list[str]]:
        """What the body leaves in `carried` goes on to the next iteration of a single loop."""
        if not sizes:
            yield []
            return
        carried, count = carried or [], len(self._types)
        initial = [*self.outputs[:count], *carried]
        counter, inner = self.name(), [Value(self.name(), value.type) for value in initial]
        head = f"scf.for {counter} = {self.index(start)} to {self.index(sizes[0])} step {self.index(1)}"
        if initial:
            pairs = joined(f"{name} = {value}" for name, value in zip(inner, initial, strict=True))
            head += f" iter_args({pairs}) -> ({joined(value.type for value in initial)})"
        results = self.several(len(initial), head + " {")
        self.outputs[:count], carried[:] = inner[:count], inner[count:]
        with self.loops(sizes[1:], start) as counters:
            yield [counter, *counters]
        self.line(f"{self._yield(*carried)} }}")
        self._hold(results[:count])

    @contextlib.contextmanager
    def only_if(self, condition: Any) -> Iterator[None]:
        unchanged = self._yield()
        results = self.several(len(self._types), f"scf.if {condition} -> ({joined(self._types)}) {{")
        yield
        self.line(f"{self._yield()} }} else {{ {unchanged} }}")
        self._hold(results)

    def finished(self) -> str:
        return self.text(*self.outputs[: len(self._types)])

    def _hold(self, names: Sequence[str]) -> None:
        self.outputs[: len(names)] = map(Value, names, self._types)

    def _yield(self, *others: Any) -> str:
        values = [*self.outputs[: len(self._types)], *others]
        return f"scf.yield {joined(values)} : {joined(v.type for v in values)}" if values else "scf.yield"
