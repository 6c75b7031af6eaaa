"""The part of MLIR's bindings that the project uses. The wheel has no types for it.

One liberty is taken. The bindings hand out each type and attribute as its own subclass, and the verifier
guarantees which one an op holds. So the subclasses' commonly read members are declared on `Type` and
`Attribute` as well, which spares a cast at each read. Where the class is not guaranteed, use `isinstance`.
"""

import enum
from collections.abc import Callable, Iterator, Sequence
from typing import IO, Any, Generic, Literal, TypeVar, overload, type_check_only

from typing_extensions import Self

_T = TypeVar("_T")

@type_check_only
class _Scope:
    def __enter__(self) -> Self: ...
    def __exit__(self, *exception: object) -> None: ...

@type_check_only
class _List(Sequence[_T]):
    """A live view of a list in the IR."""

    def __len__(self) -> int: ...
    @overload
    def __getitem__(self, index: int, /) -> _T: ...
    @overload
    def __getitem__(self, index: slice, /) -> Self: ...

# Contexts and diagnostics

class Context(_Scope):
    allow_unregistered_dialects: bool
    def get_dialect_descriptor(self, dialect_name: str) -> object: ...
    def is_registered_operation(self, operation_name: str) -> bool: ...
    def attach_diagnostic_handler(self, callback: Callable[[Diagnostic], bool]) -> DiagnosticHandler: ...

class DiagnosticHandler(_Scope):
    def detach(self) -> None: ...

class DiagnosticSeverity(enum.Enum):
    ERROR = ...
    WARNING = ...
    NOTE = ...
    REMARK = ...

class Diagnostic:
    severity: DiagnosticSeverity
    location: Location
    message: str
    notes: tuple[Diagnostic, ...]

class DiagnosticInfo:
    severity: DiagnosticSeverity
    location: Location
    message: str
    notes: list[DiagnosticInfo]

class MLIRError(Exception):
    message: str
    error_diagnostics: list[DiagnosticInfo]

# Locations

class Location(_Scope):
    _CAPIPtr: object
    attr: Attribute
    context: Context
    @staticmethod
    def unknown(context: Context | None = None) -> UnknownLoc: ...
    @staticmethod
    def file(filename: str, line: int, col: int, context: Context | None = None) -> FileLineColLoc: ...
    @staticmethod
    def name(name: str, childLoc: Location | None = None, context: Context | None = None) -> NameLoc: ...
    @staticmethod
    def fused(
        locations: Sequence[Location], metadata: Attribute | None = None, context: Context | None = None
    ) -> Location: ...
    @staticmethod
    def from_attr(attribute: Attribute, context: Context | None = None) -> Location: ...

class UnknownLoc(Location): ...

class FileLineColLoc(Location):
    filename: str
    start_line: int
    start_col: int

class NameLoc(Location):
    name_str: str
    child_loc: Location

class CallSiteLoc(Location):
    callee: Location
    caller: Location

class FusedLoc(Location):
    locations: list[Location]

# Modules, ops, regions and blocks

class Module:
    context: Context
    operation: Operation
    body: Block
    @staticmethod
    def create(loc: Location | None = None) -> Module: ...
    @staticmethod
    def parse(asm: str | bytes, context: Context | None = None) -> Module: ...
    @staticmethod
    def parseFile(path: str, context: Context | None = None) -> Module: ...

class WalkOrder(enum.Enum):
    PRE_ORDER = ...
    POST_ORDER = ...

class WalkResult(enum.Enum):
    ADVANCE = ...
    INTERRUPT = ...
    SKIP = ...

class _OperationBase:
    _CAPIPtr: object
    context: Context
    name: str
    location: Location
    attributes: OpAttributeMap
    operands: OpOperandList
    results: OpResultList
    result: OpResult
    regions: RegionSequence
    # None only at the top, so a check for None is allowed but not demanded.
    parent: Operation | Any
    def clone(self, ip: InsertionPoint | Literal[False] | None = None) -> OpView: ...
    def detach_from_parent(self) -> OpView: ...
    def erase(self) -> None: ...
    def is_before_in_block(self, other: _OperationBase) -> bool: ...
    def move_after(self, other: _OperationBase) -> None: ...
    def move_before(self, other: _OperationBase) -> None: ...
    def verify(self) -> bool: ...
    def walk(self, callback: Callable[[Operation], WalkResult], walk_order: WalkOrder = ...) -> None: ...
    def write_bytecode(self, file: IO[bytes], desired_version: int | None = None) -> None: ...
    @overload
    def get_asm(
        self,
        binary: Literal[False] = False,
        *,
        large_elements_limit: int | None = None,
        large_resource_limit: int | None = None,
        enable_debug_info: bool = False,
        print_generic_op_form: bool = False,
        use_local_scope: bool = False,
        use_name_loc_as_prefix: bool = False,
        assume_verified: bool = False,
        skip_regions: bool = False,
    ) -> str: ...
    @overload
    def get_asm(self, binary: Literal[True], **options: int | None) -> bytes: ...

class Operation(_OperationBase):
    operation: Operation
    block: Block
    successors: OpSuccessors
    @staticmethod
    def create(
        name: str,
        results: Sequence[Type] | None = None,
        operands: Sequence[Value] | None = None,
        attributes: dict[str, Any] | None = None,
        successors: Sequence[Block] | None = None,
        regions: int = 0,
        loc: Location | None = None,
        ip: InsertionPoint | Literal[False] | None = None,
        infer_type: bool = False,
    ) -> Operation: ...
    @staticmethod
    def parse(source: str, *, source_name: str = "", context: Context | None = None) -> OpView: ...
    def replace_uses_of_with(self, of: Value, with_: Value) -> None: ...

class OpView(_OperationBase):
    """A dialect's own class may give `name` another meaning: take `operation` first."""

    operation: Operation
    successors: OpSuccessors

class Region:
    owner: OpView
    blocks: BlockList
    def __iter__(self) -> Iterator[Block]: ...

class Block:
    owner: OpView
    region: Region
    arguments: BlockArgumentList
    operations: OperationList
    successors: BlockSuccessors
    predecessors: BlockPredecessors
    def __iter__(self) -> Iterator[OpView]: ...
    def add_argument(self, type: Type, loc: Location) -> BlockArgument: ...
    def erase_argument(self, index: int) -> None: ...
    def append(self, operation: _OperationBase) -> None: ...
    def append_to(self, region: Region) -> None: ...
    def create_after(self, *arg_types: Type, arg_locs: Sequence[Location] | None = None) -> Block: ...
    def create_before(self, *arg_types: Type, arg_locs: Sequence[Location] | None = None) -> Block: ...

class InsertionPoint(_Scope):
    current: InsertionPoint
    block: Block
    def __init__(self, block_or_next_op: Block | _OperationBase, /) -> None: ...
    @staticmethod
    def at_block_begin(block: Block) -> InsertionPoint: ...
    @staticmethod
    def at_block_terminator(block: Block) -> InsertionPoint: ...
    @staticmethod
    def after(operation: _OperationBase) -> InsertionPoint: ...
    def insert(self, operation: _OperationBase) -> None: ...

class SymbolTable:
    def __init__(self, operation: _OperationBase, /) -> None: ...
    def __contains__(self, name: str, /) -> bool: ...
    def __getitem__(self, name: str, /) -> OpView: ...
    def __delitem__(self, name: str, /) -> None: ...
    def insert(self, operation: _OperationBase) -> StringAttr: ...
    def erase(self, operation: _OperationBase) -> None: ...

# Values

class Value:
    context: Context
    type: Type
    location: Location
    @property
    def owner(self) -> OpView | Block: ...
    @property
    def uses(self) -> Iterator[OpOperand]: ...
    def get_name(self, use_local_scope: bool = False, use_name_loc_as_prefix: bool = False) -> str: ...
    def set_type(self, type: Type) -> None: ...
    def replace_all_uses_with(self, other: Value, /) -> None: ...
    def replace_all_uses_except(
        self, with_: Value, exceptions: _OperationBase | Sequence[_OperationBase]
    ) -> None: ...

class OpResult(Value):
    result_number: int
    def __init__(self, value: Value) -> None: ...
    @property
    def owner(self) -> OpView: ...

class BlockArgument(Value):
    arg_number: int
    def __init__(self, value: Value) -> None: ...
    @property
    def owner(self) -> Block: ...

class OpOperand:
    owner: OpView
    operand_number: int

# Lists

class OpOperandList(_List[Value]):
    def __setitem__(self, index: int, value: Value, /) -> None: ...

class OpResultList(_List[Value]):
    types: list[Type]

class BlockArgumentList(_List[Value]):
    types: list[Type]

class OpSuccessors(_List[Block]):
    def __setitem__(self, index: int, block: Block, /) -> None: ...

class RegionSequence(_List[Region]): ...
class BlockSuccessors(_List[Block]): ...
class BlockPredecessors(_List[Block]): ...
class AffineExprList(_List[AffineExpr]): ...
class IntegerSetConstraintList(_List[IntegerSetConstraint]): ...

class OperationList:
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> OpView: ...
    def __iter__(self) -> Iterator[OpView]: ...

class BlockList:
    def __len__(self) -> int: ...
    def __getitem__(self, index: int, /) -> Block: ...
    def __iter__(self) -> Iterator[Block]: ...
    def append(self, *arg_types: Type, arg_locs: Sequence[Location] | None = None) -> Block: ...

class OpAttributeMap:
    def __len__(self) -> int: ...
    def __contains__(self, name: str, /) -> bool: ...
    def __iter__(self) -> Iterator[str]: ...
    def __getitem__(self, name: str, /) -> Attribute: ...
    def __setitem__(self, name: str, value: Attribute, /) -> None: ...
    def __delitem__(self, name: str, /) -> None: ...
    @overload
    def get(self, key: str) -> Attribute | None: ...
    @overload
    def get(self, key: str, default: _T) -> Attribute | _T: ...
    def keys(self) -> list[str]: ...
    def values(self) -> list[Attribute]: ...
    def items(self) -> list[tuple[str, Attribute]]: ...

# Types

@type_check_only
class _MembersOfTypeSubclasses:
    # ShapedType and its subclasses
    element_type: Type
    shape: list[int]
    rank: int
    has_rank: bool
    has_static_shape: bool
    layout: Attribute
    affine_map: AffineMap
    memory_space: Attribute | None
    encoding: Attribute | None
    scalable: bool
    scalable_dims: list[bool]
    def is_dynamic_dim(self, dim: int) -> bool: ...
    def get_strides_and_offset(self) -> tuple[list[int], int]: ...
    # IntegerType and FloatType
    width: int
    is_signless: bool
    is_signed: bool
    is_unsigned: bool
    # FunctionType
    inputs: list[Type]
    results: list[Type]

class Type(_MembersOfTypeSubclasses):
    context: Context
    def __init__(self, cast_from_type: Type) -> None: ...
    @staticmethod
    def parse(asm: str, context: Context | None = None) -> Type: ...

class IndexType(Type):
    @staticmethod
    def get(context: Context | None = None) -> IndexType: ...

class IntegerType(Type):
    @staticmethod
    def get_signless(width: int, context: Context | None = None) -> IntegerType: ...

class FloatType(Type): ...
class ComplexType(Type): ...

class FunctionType(Type):
    @staticmethod
    def get(
        inputs: Sequence[Type], results: Sequence[Type], context: Context | None = None
    ) -> FunctionType: ...

class ShapedType(Type):
    @staticmethod
    def get_dynamic_size() -> int: ...
    @staticmethod
    def get_dynamic_stride_or_offset() -> int: ...

class MemRefType(ShapedType):
    @staticmethod
    def get(
        shape: Sequence[int],
        element_type: Type,
        layout: Attribute | None = None,
        memory_space: Attribute | None = None,
        loc: Location | None = None,
    ) -> MemRefType: ...

class RankedTensorType(ShapedType):
    @staticmethod
    def get(
        shape: Sequence[int],
        element_type: Type,
        encoding: Attribute | None = None,
        loc: Location | None = None,
    ) -> RankedTensorType: ...

class VectorType(ShapedType):
    @staticmethod
    def get(
        shape: Sequence[int],
        element_type: Type,
        *,
        scalable: Sequence[bool] | None = None,
        loc: Location | None = None,
    ) -> VectorType: ...

class UnrankedMemRefType(ShapedType): ...
class UnrankedTensorType(ShapedType): ...

# Attributes

@type_check_only
class _MembersOfAttributeSubclasses:
    # A number, a string, a type or an affine map, by the subclass.
    value: Any
    value_bytes: bytes
    # StridedLayoutAttr
    offset: int
    strides: list[int]
    # DenseElementsAttr
    is_splat: bool
    def get_splat_value(self) -> Attribute: ...
    # Numbers
    def __int__(self) -> int: ...
    def __float__(self) -> float: ...
    # Arrays, of attributes or of numbers, and dictionaries
    def __len__(self) -> int: ...
    def __iter__(self) -> Iterator[Any]: ...
    def __contains__(self, item: object, /) -> bool: ...
    def __getitem__(self, key: int | str, /) -> Any: ...

class Attribute(_MembersOfAttributeSubclasses):
    _CAPIPtr: object
    context: Context
    type: Type
    typeid: object
    def __init__(self, cast_from_attr: Attribute) -> None: ...
    @staticmethod
    def parse(asm: str, context: Context | None = None) -> Attribute: ...

class NamedAttribute:
    name: str
    attr: Attribute

class UnitAttr(Attribute):
    @staticmethod
    def get(context: Context | None = None) -> UnitAttr: ...

class BoolAttr(Attribute):
    value: bool
    @staticmethod
    def get(value: bool, context: Context | None = None) -> BoolAttr: ...

class IntegerAttr(Attribute):
    value: int
    @staticmethod
    def get(type: Type, value: int) -> IntegerAttr: ...

class FloatAttr(Attribute):
    value: float
    @staticmethod
    def get(type: Type, value: float, loc: Location | None = None) -> FloatAttr: ...

class StringAttr(Attribute):
    value: str
    @staticmethod
    def get(value: str | bytes, context: Context | None = None) -> StringAttr: ...

class SymbolRefAttr(Attribute):
    value: list[str]

class FlatSymbolRefAttr(Attribute):
    value: str
    @staticmethod
    def get(value: str, context: Context | None = None) -> FlatSymbolRefAttr: ...

class TypeAttr(Attribute):
    value: Type
    @staticmethod
    def get(value: Type, context: Context | None = None) -> TypeAttr: ...

class AffineMapAttr(Attribute):
    value: AffineMap
    @staticmethod
    def get(affine_map: AffineMap) -> AffineMapAttr: ...

class IntegerSetAttr(Attribute):
    @staticmethod
    def get(integer_set: IntegerSet) -> IntegerSetAttr: ...

class StridedLayoutAttr(Attribute):
    @staticmethod
    def get(offset: int, strides: Sequence[int], context: Context | None = None) -> StridedLayoutAttr: ...

class ArrayAttr(Attribute):
    @staticmethod
    def get(attributes: Sequence[Attribute], context: Context | None = None) -> ArrayAttr: ...

class DictAttr(Attribute):
    @staticmethod
    def get(value: dict[str, Any] = ..., context: Context | None = None) -> DictAttr: ...

class DenseElementsAttr(Attribute):
    @staticmethod
    def get_splat(shaped_type: Type, element_attr: Attribute) -> DenseElementsAttr: ...

class DenseFPElementsAttr(DenseElementsAttr): ...
class DenseIntElementsAttr(DenseElementsAttr): ...

class DenseResourceElementsAttr(Attribute):
    @staticmethod
    def get_from_buffer(
        array: object, name: str, type: Type, alignment: int | None, is_mutable: bool, context: Context
    ) -> DenseResourceElementsAttr: ...

@type_check_only
class _DenseArrayAttr(Attribute, Generic[_T]):
    @classmethod
    def get(cls, values: Sequence[_T], context: Context | None = None) -> Self: ...
    def __iter__(self) -> Iterator[_T]: ...

class DenseBoolArrayAttr(_DenseArrayAttr[bool]): ...
class DenseI8ArrayAttr(_DenseArrayAttr[int]): ...
class DenseI16ArrayAttr(_DenseArrayAttr[int]): ...
class DenseI32ArrayAttr(_DenseArrayAttr[int]): ...
class DenseI64ArrayAttr(_DenseArrayAttr[int]): ...
class DenseF32ArrayAttr(_DenseArrayAttr[float]): ...
class DenseF64ArrayAttr(_DenseArrayAttr[float]): ...

# Affine maps and integer sets

class AffineExpr: ...

class AffineConstantExpr(AffineExpr):
    value: int
    @staticmethod
    def get(value: int, context: Context | None = None) -> AffineConstantExpr: ...

class AffineDimExpr(AffineExpr):
    position: int
    @staticmethod
    def get(position: int, context: Context | None = None) -> AffineDimExpr: ...

class AffineSymbolExpr(AffineExpr):
    position: int
    @staticmethod
    def get(position: int, context: Context | None = None) -> AffineSymbolExpr: ...

class AffineBinaryExpr(AffineExpr):
    lhs: AffineExpr
    rhs: AffineExpr

class AffineAddExpr(AffineBinaryExpr):
    @staticmethod
    def get(lhs: AffineExpr, rhs: AffineExpr, /) -> AffineAddExpr: ...

class AffineMulExpr(AffineBinaryExpr):
    @staticmethod
    def get(lhs: AffineExpr, rhs: AffineExpr, /) -> AffineMulExpr: ...

class AffineModExpr(AffineBinaryExpr):
    @staticmethod
    def get(lhs: AffineExpr, rhs: AffineExpr, /) -> AffineModExpr: ...

class AffineFloorDivExpr(AffineBinaryExpr):
    @staticmethod
    def get(lhs: AffineExpr, rhs: AffineExpr, /) -> AffineFloorDivExpr: ...

class AffineCeilDivExpr(AffineBinaryExpr):
    @staticmethod
    def get(lhs: AffineExpr, rhs: AffineExpr, /) -> AffineCeilDivExpr: ...

class AffineMap:
    n_dims: int
    n_symbols: int
    n_inputs: int
    results: AffineExprList
    is_permutation: bool
    is_projected_permutation: bool
    @staticmethod
    def get(
        dim_count: int, symbol_count: int, exprs: Sequence[AffineExpr], context: Context | None = None
    ) -> AffineMap: ...
    @staticmethod
    def get_identity(n_dims: int, context: Context | None = None) -> AffineMap: ...
    def get_submap(self, result_positions: Sequence[int]) -> AffineMap: ...

class IntegerSetConstraint:
    expr: AffineExpr
    is_eq: bool

class IntegerSet:
    n_dims: int
    n_symbols: int
    constraints: IntegerSetConstraintList
    @staticmethod
    def get(dims: int, symbols: int, exprs: list[AffineExpr], eq_flags: list[bool], /) -> IntegerSet: ...
