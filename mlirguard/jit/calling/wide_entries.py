"""LLVM is quadratic in the arguments of a call, so an entry with very many loads them itself."""

from __future__ import annotations

from mlirguard import ops
from mlirguard.ir import builder as b
from mlirguard.ir.bindings import Module, context, ir, walk
from mlirguard.ir.structure import body
from mlirguard.ir.symbols import symbols

_MOST_ARGUMENTS = 128


def take_one_argument(module: Module, entry: str) -> bool:
    """True if the entry now takes one pointer, to the addresses of its former arguments."""
    function = symbols(module)[entry]
    block = body(function)
    arguments = list(block.arguments)
    if len(arguments) <= _MOST_ARGUMENTS or entry in map(ops.callee_name, walk(module.operation)):
        return False
    with context(), function.location, ir.InsertionPoint.at_block_begin(block):
        pointer = b.type_("!llvm.ptr")
        addresses = block.add_argument(pointer, function.location)
        for position, argument in enumerate(arguments):
            place = b.value(
                "llvm.getelementptr",
                [addresses],
                pointer,
                rawConstantIndices=ir.DenseI32ArrayAttr.get([position]),
                elem_type=ir.TypeAttr.get(pointer),
            )
            argument.replace_all_uses_with(
                b.value("llvm.load", [b.value("llvm.load", [place], pointer)], argument.type)
            )
        for position in reversed(range(len(arguments))):
            block.erase_argument(position)
        returned = str(function.attributes["function_type"]).removeprefix("!llvm.func<")
        result = returned[: returned.rindex(" (")]
        function.attributes["function_type"] = b.attribute(f"!llvm.func<{result} (ptr)>")
    if "arg_attrs" in function.attributes:
        del function.attributes["arg_attrs"]
    return True
