"""Rewrites the syntax of older MLIR versions. Every rewrite keeps the line numbers."""

from __future__ import annotations

import bisect
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from mlirguard.ir.bindings import MLIR_VERSION
from mlirguard.ir.reading.dialects import tosa
from mlirguard.ir.reading.text import Edit, closing, edited, masked, split_list


class _Text(NamedTuple):
    raw: str
    code: str

    def ops(self, pattern: str) -> Iterator[re.Match[str]]:
        """Matches of `pattern` that begin an op in custom form."""
        return re.finditer(r"(?<![\w.@%#!$])" + pattern, self.code)

    def any_form(self, name: str) -> Iterator[re.Match[str]]:
        """Mentions of the op `name`, in custom or generic form; group 1 is the name."""
        for found in re.finditer(rf'(?<![\w.@%#!$])"?({name})(?![\w.])"?', self.raw):
            if self.code[found.start()] == self.raw[found.start()]:
                yield found

    def type_at(self, start: int) -> tuple[str, int] | None:
        """The shaped type written at `start`, with an alias resolved, and where it ends."""
        found = re.compile(r"\s*(?:(![\w.$]+)|(memref|tensor)<)").match(self.code, start)
        if found is None:
            return None
        if found[1]:
            alias = re.search(
                rf"^[^\S\n]*{re.escape(found[1])}\s*=\s*(?=memref|tensor)", self.code, re.MULTILINE
            )
            resolved = alias and self.type_at(alias.end())
            return (resolved[0], found.end()) if resolved else None
        end = closing(self.code, found.end() - 1)
        return (self.code[found.start(2) : end], end) if end > 0 else None


_Rule = Callable[[_Text], Iterator[Edit]]


class Upgrade(NamedTuple):
    # The first MLIR version that does not read the old form.
    since: int
    form: str
    rule: _Rule


UPGRADES: list[Upgrade] = []


def upgrade(text: str, version: int = MLIR_VERSION) -> tuple[str, list[str]]:
    """The text as MLIR `version` reads it, and the names of the old forms that were found."""
    applied = []
    view = _Text(text, masked(text))
    for since, form, rule in UPGRADES:
        if since > version:
            continue
        edits = [
            (start, end, new.replace("\n", " ") + "\n" * text.count("\n", start, end))
            for start, end, new in rule(view)
        ]
        if edits:
            text = edited(text, edits)
            view = _Text(text, masked(text))
            applied.append(f"{form} (before MLIR {since})")
    return text, applied


def _upgrades(since: int, form: str) -> Callable[[_Rule], None]:
    """Rules run by version, so each is written for the syntax that the earlier versions' rules leave."""
    return lambda rule: bisect.insort(UPGRADES, Upgrade(since, form, rule), key=lambda entry: entry.since)


def _renames(since: int, old: str, new: str) -> None:
    _upgrades(since, old)(lambda text: ((*found.span(1), new) for found in text.any_form(re.escape(old))))


_renames(21, "tensor.pack", "linalg.pack")
_renames(21, "tensor.unpack", "linalg.unpack")
_renames(21, "bufferization.to_memref", "bufferization.to_buffer")
_renames(21, "tosa.int_div", "tosa.intdiv")
_renames(21, "tosa.reduce_prod", "tosa.reduce_product")


def _tensor_of(memref: str) -> str:
    """The tensor type with a memref's shape and elements, without its layout and memory space."""
    inside = memref[memref.index("<") + 1 : -1]
    found = re.match(r"[^,<]*", inside)
    assert found is not None
    end = closing(inside, found.end()) if inside[found.end() :].startswith("<") else found.end()
    return f"tensor<{inside[:end].strip()}>"


def _one_type_casts(text: _Text, op: str) -> Iterator[tuple[int, str, int]]:
    for found in text.ops(rf"bufferization\.{op}\s+%[\w$.#-]+[a-z_\s]*(?:\{{[^{{}}]*\}}\s*)?:"):
        written = text.type_at(found.end())
        if written and not re.compile(r"\s+to\b").match(text.code, written[1]):
            yield found.end(), *written


@_upgrades(20, "bufferization.to_tensor without its result type")
def _to_tensor(text: _Text) -> Iterator[Edit]:
    for _, memref, end in _one_type_casts(text, "to_tensor"):
        yield end, end, f" to {_tensor_of(memref)}"


@_upgrades(20, "bufferization.to_memref without its operand type")
def _to_buffer(text: _Text) -> Iterator[Edit]:
    for start, memref, _ in _one_type_casts(text, "to_(?:memref|buffer)"):
        yield start, start, f" {_tensor_of(memref)} to"


@_upgrades(21, "tosa.const with `value`")
def _tosa_constant(text: _Text) -> Iterator[Edit]:
    for found in text.any_form(r"tosa\.const(?:_shape)?"):
        key = re.compile(r"\s*(?:\(\s*\))?\s*<?\{\s*value\b").match(text.code, found.end())
        if key:
            yield key.end(), key.end(), "s"


_upgrades(21, "TOSA before 1.0")(lambda text: tosa.before_one(*text))
_upgrades(22, "TOSA's modes as strings")(lambda text: tosa.strings_for_enums(*text))


@_upgrades(19, "StableHLO's lists as dense tensors")
def _stablehlo_lists(text: _Text) -> Iterator[Edit]:
    names = (
        r"(?:broadcast_|window_)?dimensions|permutation|(?:broadcast|slice)_sizes|(?:start|limit)_indices"
        r"|(?:window_)?strides|edge_padding_(?:low|high)|interior_padding|\w+_dilations?|fft_length"
    )
    old = re.compile(rf"\b(?:{names})\s*=\s*(dense<\[?([-\d\s,]*)\]?>\s*:\s*tensor<(\d+)xi64>)")
    # Other dialects still have such attributes, so only the dictionaries of these ops are searched.
    for op in text.any_form(r"(?:stablehlo|chlo)\.\w+"):
        at = op.end()
        while start := re.compile(r"[\s>]*<?(?=[({])").match(text.code, at):
            if (at := closing(text.code, start.end())) < 0:
                break
            for found in old.finditer(text.code, start.end(), at) if text.code[start.end()] == "{" else ():
                values = re.findall(r"-?\d+", found[2])
                values *= int(found[3]) if len(values) == 1 else 1
                yield *found.span(1), f"array<i64{': ' * bool(values)}{', '.join(values)}>"


def _attributes_end(text: _Text, position: int) -> int:
    """The position after an attribute dictionary at `position`, if one stands there."""
    found = re.compile(r"\s*\{").match(text.code, position)
    return max(closing(text.code, found.end() - 1), position) if found else position


@_upgrades(22, "linalg.matmul_transpose_a and _b")
def _transposed_matmul(text: _Text) -> Iterator[Edit]:
    for found in text.ops(r"linalg\.(batch_)?matmul_transpose_([ab])\b"):
        batch = "b, " if found[1] else ""
        operands = ("k, m" if found[2] == "a" else "m, k", "n, k" if found[2] == "b" else "k, n", "m, n")
        maps = ", ".join(f"affine_map<({batch}m, n, k) -> ({batch}{dims})>" for dims in operands)
        yield *found.span(), f"linalg.{found[1] or ''}matmul indexing_maps = [{maps}]"


@_upgrades(21, "linalg.elemwise_unary and _binary")
def _elemwise(text: _Text) -> Iterator[Edit]:
    for found in text.ops(r"linalg\.elemwise_(unary|binary)\b"):
        end = _attributes_end(text, found.end())
        attributes = text.code[found.end() : end]
        kind = _enum_case(text, attributes, "fun", "exp" if found[1] == "unary" else "add")
        cast = _enum_case(text, attributes, "cast", "cast_signed")
        if kind is None or cast is None:
            continue
        inputs = re.compile(r"\s*ins\s*(?=\()").match(text.code, end)
        inputs_end = closing(text.code, inputs.end()) if inputs else -1
        outputs = re.compile(r"\s*outs\s*\([^:]*:").match(text.code, max(inputs_end, 0))
        if inputs is None or inputs_end < 0 or outputs is None or not (output := text.type_at(outputs.end())):
            continue
        types = split_list(text.code[inputs.end() + 1 : inputs_end - 1].partition(":")[2])
        body = _elemwise_body(kind, [_resolved(text, t) for t in types], output[0], cast == "cast_unsigned")
        close = re.compile(r"\s*\)").match(text.code, output[1])
        if body and close:
            yield found.start(), end, f"linalg.generic {body[0]}"
            yield close.end(), close.end(), f" {body[1]}"


def _enum_case(text: _Text, attributes: str, key: str, default: str) -> str | None:
    """The case that `key = #linalg.some_fn<case>` names, or an alias of that. None if it cannot be told."""
    written = re.search(rf"\b{key}\s*=\s*([^,}}]*)", attributes)
    if written is None:
        # A quoted key is blank in masked text.
        return None if '"' in re.sub(r'=\s*"\s*"', "", attributes) else default
    alias = re.search(rf"^[^\S\n]*{re.escape(written[1].strip())}\s*=(.*)", text.code, re.MULTILINE)
    case = re.search(r"_fn\s*<\s*(\w+)\s*>", alias[1] if alias else written[1])
    return case[1] if case else None


def _resolved(text: _Text, written: str) -> str:
    found = written.startswith("!") and text.type_at(text.code.find(written))
    return found[0] if found else written


def _rank_and_element(written: str) -> tuple[int, str]:
    if not written.startswith(("tensor<", "memref<")):
        return 0, written
    inside = _tensor_of(written)[7:-1]
    element = re.sub(r"^(?:(?:\d+|\?)x)*", "", inside)
    return inside[: len(inside) - len(element)].count("x"), element


_MATH_FUNCTIONS = ("exp", "log", "ceil", "floor", "round", "sqrt", "rsqrt", "tanh", "erf", "powf")
# By the old op's function: the op for floats, and the op for integers.
_SCALAR_OPS = {
    **{name: (f"math.{name}", None) for name in _MATH_FUNCTIONS},
    **{name: (f"arith.{name}f", f"arith.{name}i") for name in ("add", "sub", "mul")},
    "square": ("arith.mulf", None),
    "reciprocal": ("arith.divf", None),
    "abs": ("math.absf", None),
    "negf": ("arith.negf", None),
    "div": ("arith.divf", "arith.divsi"),
    "div_unsigned": (None, "arith.divui"),
    "max_signed": ("arith.maximumf", "arith.maxsi"),
    "min_signed": ("arith.minimumf", "arith.minsi"),
    "max_unsigned": ("arith.maximumf", "arith.maxui"),
    "min_unsigned": ("arith.minimumf", "arith.minui"),
}
# On i1 a sum is an or and a product an and. There is no difference or quotient.
_BOOLEAN_OPS = {"add": "arith.ori", "mul": "arith.andi", "sub": None, "div": None, "div_unsigned": None}


def _scalar_op(kind: str, element: str) -> str | None:
    if element == "i1" and kind in _BOOLEAN_OPS:
        return _BOOLEAN_OPS[kind]
    if element.startswith("complex"):
        return f"complex.{kind}" if kind in ("add", "sub", "mul", "div") else None
    return _SCALAR_OPS.get(kind, (None, None))[element.startswith("i")]


def _elemwise_body(kind: str, inputs: list[str], output: str, unsigned: bool) -> tuple[str, str] | None:
    """A generic's attributes and body. The old ops broadcast scalars and cast to the output's type."""
    rank, element = _rank_and_element(output)
    op = _scalar_op(kind, element)
    if op is None:
        return None
    dims = ", ".join(f"d{i}" for i in range(rank))
    operands = [_rank_and_element(written) for written in inputs]
    maps = ", ".join(f"affine_map<({dims}) -> ({dims if r else ''})>" for r, _ in [*operands, (rank, "")])
    iterators = ", ".join(['"parallel"'] * rank)
    arguments = "".join(f"%upgraded.in{i}: {type_}, " for i, (_, type_) in enumerate(operands))
    steps, values = [], []
    for i, (_, type_) in enumerate(operands):
        values.append(f"%upgraded.{'in' if type_ == element else 'cast'}{i}")
        if type_ != element:
            steps.append(
                f"{values[-1]} = {_cast(type_, element, unsigned)} %upgraded.in{i} : {type_} to {element}"
            )
    if kind == "square":
        values *= 2
    elif kind == "reciprocal":
        steps.append(f"%upgraded.one = arith.constant 1.0 : {element}")
        values.insert(0, "%upgraded.one")
    steps.append(f"%upgraded.value = {op} {', '.join(values)} : {element}")
    return (
        f"{{indexing_maps = [{maps}], iterator_types = [{iterators}]}}",
        f"{{ ^bb0({arguments}%upgraded.out: {element}): {' '.join(steps)} "
        f"linalg.yield %upgraded.value : {element} }}",
    )


def _cast(source: str, target: str, unsigned: bool) -> str:
    sign = "ui" if unsigned else "si"
    if source == "index":
        return "arith.index_cast"
    if source.startswith("i") != target.startswith("i"):
        return f"arith.{sign}tofp" if source.startswith("i") else f"arith.fpto{sign}"
    widths = [int(found[0]) if (found := re.search(r"\d+", name)) else 64 for name in (source, target)]
    if source.startswith("i"):
        return f"arith.ext{sign}" if widths[0] < widths[1] else "arith.trunci"
    return "arith.extf" if widths[0] < widths[1] else "arith.truncf"


@_upgrades(22, "linalg.map without an argument for its output")
def _map_body(text: _Text) -> Iterator[Edit]:
    for found in text.ops(r"linalg\.map\s*(?=ins\b|outs\b)"):
        inputs = re.compile(r"ins\s*(?=\()").match(text.code, found.end())
        position = max(closing(text.code, inputs.end()), 0) if inputs else found.end()
        count = text.code.count("%", found.end(), position)
        outputs = re.compile(r"\s*outs\s*\([^:]*:").match(text.code, position)
        output = outputs and text.type_at(outputs.end())
        body = output and re.compile(r"\s*\)\s*(?:\{[^{}]*\}\s*)?(?=\()").match(text.code, output[1])
        if not output or not body or (end := closing(text.code, body.end())) < 0:
            continue
        if text.code.count("%", body.end(), end) == count:
            yield end - 1, end - 1, f"{', ' * bool(count)}%upgraded.out: {_rank_and_element(output[0])[1]}"


@_upgrades(19, "expand_shape without `output_shape`")
def _expand_shape(text: _Text) -> Iterator[Edit]:
    for found in text.ops(r"(?:tensor|memref)\.expand_shape\s+%[\w$.#-]+\s*(?=\[)"):
        end = closing(text.code, found.end())
        colon = re.compile(r"\s*:").match(text.code, max(end, 0))
        source = colon and text.type_at(colon.end())
        into = source and re.compile(r"\s*into\b").match(text.code, source[1])
        result = into and text.type_at(into.end())
        if result and (sizes := re.match(r"\w+<((?:\d+x)*)[a-z]", result[0])):
            yield end, end, f" output_shape [{', '.join(sizes[1].split('x')[:-1])}]"


@_upgrades(22, "vector.splat")
def _splat(text: _Text) -> Iterator[Edit]:
    for found in text.ops(r"vector\.splat(\s+%[\w$.#-]+\s*:)\s*(vector<(?:\[?\d+\]?x)*(\w+)>)"):
        yield *found.span(), f"vector.broadcast{found[1]} {found[3]} to {found[2]}"


@_upgrades(22, "vector.extractelement and insertelement")
def _vector_element(text: _Text) -> Iterator[Edit]:
    tail = r"(%[\w$.#-]+)\s*\[\s*(?:(%[\w$.#-]+)\s*:\s*(\w+)\s*)?\]\s*:\s*(vector<(?:\[?\d+\]?x)*(\w+)>)"
    head = r"(%[\w$.-]+)\s*=\s*vector\.(?:extractelement\s+|insertelement\s+(%[\w$.#-]+)\s*,\s*)"
    for found in re.finditer(head + tail, text.code):
        result, inserted, vector, position, position_type, type_, element = found.groups("")
        cast = ""
        if position and position_type != "index":
            index = f"%upgraded.at{found.start()}"
            cast, position = f"{index} = arith.index_castui {position} : {position_type} to index ", index
        op = f"insert {inserted}," if inserted else "extract"
        direction = "into" if inserted else "from"
        yield (
            *found.span(),
            f"{cast}{result} = vector.{op} {vector}[{position}] : {element} {direction} {type_}",
        )


@_upgrades(21, "llvm.mlir.global_ctors and _dtors with a dictionary")
def _constructors(text: _Text) -> Iterator[Edit]:
    for found in text.ops(r"llvm\.mlir\.global_([cd]tors)\s*\{\s*\w+\s*=\s*(\[[^]]*\])\s*,([^{}]*)\}"):
        if "data" not in found[3]:
            data = ", ".join(["#llvm.zero"] * found[2].count("@"))
            yield (
                *found.span(),
                f"llvm.mlir.global_{found[1]} {found[1]} = {found[2]},{found[3]}, data = [{data}]",
            )


@_upgrades(20, "a terminator after omp.loop_nest")
def _loop_wrapper(text: _Text) -> Iterator[Edit]:
    for found in text.ops(r"omp\.(?:wsloop|simd)\b[^{]*(?=\{)"):
        end = max(closing(text.code, found.end()) - 1, 0)
        if last := re.compile(r"omp\.terminator[^{}]*$").search(text.code, found.end(), end):
            yield *last.span(), ""


@_upgrades(23, "the amx and x86vector dialects")
def _x86(text: _Text) -> Iterator[Edit]:
    for found in re.finditer(r"(?<![\w.@%#$])(amx|x86vector)\.(?=\w)", text.code):
        yield *found.span(), "x86.amx." if found[1] == "amx" else "x86."


def downgrade(text: str) -> str:
    """Today's printed syntax as MLIR 19 reads it, for the ops whose spelling changed since."""
    text = re.sub(
        r"(bufferization\.to_tensor [^:\n]*: .*) to tensor<.*?>(?= loc\(|$)", r"\1", text, flags=re.M
    )
    text = re.sub(r"bufferization\.to_buffer( [^:\n]*: )tensor<.*?> to ", r"bufferization.to_memref\1", text)
    return re.sub(r"\blinalg\.(pack|unpack)\b", r"tensor.\1", text)


def from_later_mlir(text: str) -> str:
    """The generic form of an MLIR that is newer than ours, where it spells an attribute another way."""
    return re.sub(r"#gpu\.dim<(\w+)>", r"#gpu<dim \1>", text)
