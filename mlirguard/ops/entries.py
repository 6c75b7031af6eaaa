"""What the table can say of an op, and the table itself."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from enum import Enum, auto
from typing import NamedTuple, TypeAlias

from mlirguard.ir.affine import AffineMap, Input
from mlirguard.ir.bindings import Op, Value, ir
from mlirguard.ir.structure import segment_positions
from mlirguard.support.records import dataclass


class Role(Enum):
    # No entry: a gap in every engine.
    UNKNOWN = auto()

    CONSTANT = auto()
    # Computes on numbers, or on each element of tensors and vectors by itself.
    SCALAR = auto()
    # Operand 0 chooses between operands 1 and 2.
    SELECT = auto()
    # A size or a rank. It reads no element.
    SHAPE_QUERY = auto()
    # A position in the op around it, or in a vector.
    POSITION = auto()
    # A tensor that holds nothing yet, unless it reads one.
    EMPTY = auto()
    # Moves the elements of tensors and vectors, and computes none.
    REARRANGE = auto()
    # Indexing maps and a body. The operands that it writes come last.
    STRUCTURED = auto()
    # Any other computation on whole operands. Its regions run any number of times.
    COMPUTE = auto()

    ALLOCATION = auto()
    FREE = auto()
    # The buffer of the global that `symbol` names.
    GLOBAL = auto()
    VIEW = auto()
    # From a buffer to its address as an integer, or back.
    ADDRESS = auto()
    # The same contents under other types, such as a memref and its descriptor.
    REPACK = auto()
    LOAD = auto()
    STORE = auto()
    ATOMIC = auto()
    COPY = auto()
    # Has no effect that a program can see.
    HINT = auto()
    # Waits for other threads, or for a transfer.
    WAIT = auto()

    LOOP = auto()
    # Runs at most one of its regions.
    CHOICE = auto()
    # Runs its region once.
    SCOPE = auto()
    # Runs its region in each of several threads.
    THREADS = auto()
    # Runs its region once, beside the ops that follow it.
    TASK = auto()
    # Runs a kernel that stands in a module of DEVICE_CODE.
    LAUNCH = auto()
    # Works on tokens, groups and coroutines, and touches no buffer.
    SIGNAL = auto()
    # A coroutine pauses. It goes on at the second successor.
    SUSPEND = auto()
    # Leaves a region, for the op around it.
    YIELD = auto()
    JUMP = auto()
    # Operand 0 chooses the successor.
    TWO_WAY_BRANCH = auto()
    SWITCH = auto()
    UNREACHABLE = auto()
    ASSERT = auto()
    PRINT = auto()

    MODULE = auto()
    DEVICE_CODE = auto()
    # Defines a global.
    VARIABLE = auto()
    FUNCTION = auto()
    # The function that `symbol` names, as a value.
    FUNCTION_REFERENCE = auto()
    # Calls the function that `symbol` names, or else operand 0.
    CALL = auto()
    RETURN = auto()


class Storage(Enum):
    HEAP = auto()
    STACK = auto()


class View(Enum):
    # Every element is at the same indices.
    WHOLE = auto()
    # The same elements, at other indices.
    RESHAPED = auto()
    PART = auto()


class Bound(NamedTuple):
    """The results of `map` on the op's operands at `positions`."""

    map: AffineMap
    positions: tuple[int, ...] = ()

    @staticmethod
    def constant(number: int) -> Bound:
        return Bound(AffineMap(0, 0, (number,)))

    @staticmethod
    def operand(position: int) -> Bound:
        return Bound(AffineMap(1, 1, (Input(0),)), (position,))


class Range(NamedTuple):
    """A counter, from the largest result of `lower` up to the smallest of `upper`, which it stays below."""

    lower: Bound
    upper: Bound
    step: Bound
    signed: bool = True


# Some of an op's operands.
Positions: TypeAlias = Callable[[Op], Sequence[int]]
# Lists of values, each of which takes as many of an op's last operands as it is long.
Targets: TypeAlias = Sequence[Sequence[Value]]


def at(*positions: int) -> Positions:
    return lambda _: positions


def segment(*numbers: int) -> Positions:
    return lambda op: [position for number in numbers for position in segment_positions(op)[number]]


def shaped(op: Op) -> list[int]:
    return [position for position, value in enumerate(op.operands) if isinstance(value.type, ir.ShapedType)]


def to_results(op: Op, _: Op) -> Targets:
    return [list(op.results)]


_NONE = at()


@dataclass(frozen=True)
class Facts:
    """Structure only. What an op computes is for each engine to say by itself."""

    role: Role

    # The tensors, buffers and pointers whose elements it may read or write. A tensor is written by
    # giving a new one.
    reads: Positions = _NONE
    writes: Positions = _NONE
    frees: Positions = _NONE
    # It releases the storage of operand 0, a tensor.
    ends_tensor: bool = False
    allocates: Storage | None = None
    # What it allocates or frees is a device's memory, which no pool holds.
    is_on_device: bool = False
    # Result 0 lies in the buffer of operand 0.
    view: View | None = None
    # The operand that is accessed at the indices which follow it.
    indexed: int | None = None
    # Those indices go through the attribute `map`.
    has_affine_indices: bool = False
    # It may leave out some of the elements that it names.
    is_masked: bool = False
    # Its accesses go on after it, until a wait.
    is_deferred: bool = False
    # The tokens, values and groups that it waits for. If it gives a token, the ops after it do not wait.
    awaits: Positions = _NONE

    # Where its own operands go unchanged, and where those of a terminator of its regions do.
    enters: Callable[[Op], Targets] | None = None
    leaves: Callable[[Op, Op], Targets] | None = None
    # For a counted loop, one for each of the first arguments of its body.
    ranges: Callable[[Op], Sequence[Range]] | None = None
    # Nothing orders the runs of its region.
    is_parallel: bool = False
    # For a structured op, the loops whose iterations nothing orders.
    parallel_dimensions: Positions = _NONE
    # Stack buffers made inside end with each run of its region.
    ends_stack_buffers: bool = False
    # Its name implies its body, which is not printed.
    hides_body: bool = False

    # The attribute that names a function or a global.
    symbol: str | None = None
    # The user has declared it.
    is_users: bool = False
    # It is the user's, uses its operands while it runs, and keeps none. A memref that it gives is new.
    is_opaque: bool = False
    # `writes` names what it may write, and not what it does.
    may_write: bool = False

    @property
    def can_free(self) -> bool:
        return self.frees is not _NONE

    @property
    def may_run_late(self) -> bool:
        return self.awaits is not _NONE

    @property
    def is_unordered(self) -> bool:
        """It runs code in several iterations, threads or tasks, which nothing orders."""
        return self.is_parallel or self.role in (Role.TASK, Role.LAUNCH)

    @property
    def is_branch(self) -> bool:
        return self.role in (Role.JUMP, Role.TWO_WAY_BRANCH, Role.SWITCH)


TABLE: dict[str, Facts] = {}


def enter(dialect: str, names: str, facts: Facts) -> None:
    """`names` are separated by spaces."""
    TABLE.update((f"{dialect}.{name}", facts) for name in names.split())
