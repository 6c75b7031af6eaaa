"""Integer, index, float and complex arithmetic, on scalars and on whole vectors and tensors."""

from __future__ import annotations

from mlirguard.hunt.programs.dialects.flow import condition, converted
from mlirguard.hunt.programs.values import BOOL, INDEX, Type, Value
from mlirguard.hunt.programs.writer import Writer, generates

_ORDERS = "eq ne slt sle sgt sge ult ule ugt uge"
# Words that can stand for each other.
SIBLINGS = (
    "addi subi muli andi ori xori maxsi minsi maxui minui",
    "divsi divui remsi remui ceildivsi floordivsi",
    "addf subf mulf divf maximumf minimumf maxnumf",
    _ORDERS,
    "extsi extui",
    "floordiv ceildiv mod",
    "true false",
)
_INVERSES = (
    ("exp", "log"),
    ("log", "exp"),
    ("neg", "neg"),
    ("conj", "conj"),
    ("sqrt", "log"),
    ("exp", "neg"),
)


def an_integer(w: Writer) -> Value:
    return w.existing(lambda v: v.type.is_integer and not v.roots) or w.argument(Type(w.integer()))


def a_float(w: Writer) -> Value:
    return w.existing(lambda v: v.type.is_float and not v.roots) or w.argument(Type(w.floating()))


def partner(w: Writer, value: Value) -> Value:
    """Rewrites mostly look for a constant."""
    return w.constant(value.type) if not value.type.dynamic and w.chance(0.5) else w.value(value.type)


def _binary(w: Writer, name: str, left: Value, right: Value, flags: str = "") -> Value:
    return w.op(f"{name} {left}, {right}{flags} : {left.type}", left.type)


def _static_integer(w: Writer) -> Value:
    found = w.existing(lambda v: v.type.is_integer and not v.roots and not v.type.dynamic and v.type.bits > 1)
    return found or w.argument(Type(w.pick("i8 i16 i32 i32 i64 index")))


def _divisor(w: Writer, type_: Type) -> Value:
    if w.chance(0.6):
        return w.constant(type_, w.pick((1, 2, 2, 3, 4, 5, 8, -2, -3, -7, 127, -128)))
    if w.chance(0.4):
        # Inputs on which the source divides by zero are not used.
        return w.argument(type_)
    even = _binary(w, "arith.andi", w.value(type_), w.constant(type_, w.pick((-4, 7, 63))))
    return _binary(w, "arith.ori", even, w.constant(type_, w.pick((1, 2))))


@generates("integer")
def wrapping(w: Writer) -> None:
    value, flags = an_integer(w), w.pick(("", "", " overflow<nsw>", " overflow<nuw>", " overflow<nsw, nuw>"))
    for _ in range(w.number(1, 3)):
        left, right = w.shuffled((value, partner(w, value)))
        value = _binary(w, "arith." + w.pick("addi addi subi subi muli"), left, right, flags)


@generates("integer")
def bitwise(w: Writer) -> None:
    value = an_integer(w)
    for _ in range(w.number(1, 2)):
        value = _binary(
            w, "arith." + w.pick("andi ori xori maxsi minsi maxui minui"), value, partner(w, value)
        )


@generates("integer")
def division(w: Writer) -> None:
    value = _static_integer(w)
    divisor = _divisor(w, value.type)
    if w.chance(0.25):
        value = _binary(w, "arith.muli", value, divisor, w.pick(("", " overflow<nsw>", " overflow<nuw>")))
    _binary(w, "arith." + w.pick("divsi divui remsi remui ceildivsi ceildivui floordivsi"), value, divisor)


@generates("integer")
def shift(w: Writer) -> None:
    value = _static_integer(w)
    last = value.type.bits - 1
    amount = w.constant(value.type, w.pick((0, 1, 2, last // 2 + 1, last)))
    if w.chance(0.4):
        amount = _binary(w, "arith.andi", w.value(value.type), w.constant(value.type, last))
    _binary(w, "arith." + w.pick("shli shrsi shrui"), value, amount)


@generates("integer")
def narrow_range(w: Writer) -> None:
    """Values whose range an analysis can know."""
    value = _static_integer(w)
    for name in w.pick((("andi",), ("minui",), ("remui",), ("remsi",), ("minsi", "maxsi"))):
        limit = min(w.pick((3, 7, 100, 200, 255, 40000, 4000000000)), (1 << value.type.bits - 1) - 1)
        value = _binary(
            w, f"arith.{name}", value, w.constant(value.type, -limit if name == "maxsi" else limit)
        )
    w.pick((wrapping, bitwise, division, shift, comparison, integer_cast))(w)


@generates("integer")
def comparison(w: Writer) -> None:
    left = an_integer(w)
    right = partner(w, left)
    holds = w.op(f"arith.cmpi {w.pick(_ORDERS)}, {left}, {right.typed}", left.type.of("i1"))
    if w.chance(0.5):
        one, other = w.shuffled((left, right if w.chance(0.6) else partner(w, left)))
        w.op(f"arith.select {holds}, {one}, {other} : {holds.type}, {left.type}", left.type)


@generates("integer")
def select(w: Writer) -> None:
    value = w.existing(lambda v: not v.roots) or w.value(w.element())
    w.op(f"arith.select {condition(w)}, {value}, {w.value(value.type).typed}", value.type)


@generates("integer")
def integer_cast(w: Writer) -> None:
    value = an_integer(w)
    first = value.type.element
    there_and_back = (w.pick("i1 i8 i16 i32 i64 index"), w.pick((first, first, "i32", "i64")))
    for element in there_and_back[: w.number(1, 2)]:
        if (element == "index") != (value.type.element == "index") and w.chance(0.5):
            value = w.op(
                f"arith.index_castui {value.typed} to {value.type.of(element)}", value.type.of(element)
            )
        else:
            value = converted(w, value, element)


@generates("integer")
def extended(w: Writer) -> None:
    left = _static_integer(w)
    left = converted(w, left, "i64") if left.type.element == "index" else left
    operands, carry = f"{left}, {partner(w, left).typed}", left.type.of("i1")
    if w.chance(0.4):
        w.ops(f"arith.addui_extended {operands}, {carry}", [left.type, carry])
    else:
        w.ops(f"arith.{w.pick('mulsi mului')}_extended {operands}", [left.type] * 2)


@generates("integer")
def integer_math(w: Writer) -> None:
    value = _static_integer(w)
    value = converted(w, value, "i64") if value.type.element == "index" else value
    if w.chance(0.3):
        _binary(w, "math.ipowi", value, w.constant(value.type, w.number(0, 5)))
    else:
        w.op(f"math.{w.pick('absi ctlz cttz ctpop')} {value.typed}", value.type)


@generates("index")
def index_arithmetic(w: Writer) -> None:
    value, name = w.value(INDEX), w.pick("add sub mul and or xor maxs maxu mins minu")
    for _ in range(w.number(1, 2)):
        other = w.op(f"index.constant {w.number(-3, 9)}", INDEX) if w.chance(0.5) else w.value(INDEX)
        value = w.op(f"index.{name} {value}, {other}", INDEX)


@generates("index")
def index_division(w: Writer) -> None:
    name = w.pick("divs divu rems remu ceildivs ceildivu floordivs shl shrs shru")
    other = w.index(w.pick((0, 1, 5, 31))) if name.startswith("sh") else _divisor(w, INDEX)
    w.op(f"index.{name} {w.value(INDEX)}, {other}", INDEX)


@generates("index")
def index_comparison(w: Writer) -> None:
    left = w.value(INDEX)
    if w.chance(0.4):
        left = w.op(f"index.sub {left}, {w.value(INDEX)}", INDEX)
    w.op(f"index.cmp {w.pick(_ORDERS)}({left}, {w.index(0) if w.chance(0.5) else partner(w, left)})", BOOL)


@generates("index")
def index_cast(w: Writer) -> None:
    element = w.pick("i8 i32 i64 i64")
    if w.chance(0.5):
        w.op(f"index.{w.pick('casts castu')} {w.value(INDEX).typed} to {element}", element)
    w.op(f"index.{w.pick('casts castu')} {w.value(element).typed} to index", INDEX)


@generates("float")
def float_arithmetic(w: Writer) -> None:
    value = a_float(w)
    flags = w.pick(("", "", "", " fastmath<contract>", " fastmath<nnan>", " fastmath<nsz>"))
    for _ in range(w.number(1, 2)):
        name = w.pick("addf addf subf mulf mulf divf remf maximumf minimumf maxnumf minnumf")
        left, right = w.shuffled((value, partner(w, value)))
        if w.chance(0.15):
            left = w.op(f"arith.negf {left.typed}", left.type)
        value = _binary(w, f"arith.{name}", left, right, flags)


@generates("float")
def float_comparison(w: Writer) -> None:
    left = a_float(w)
    right, order = partner(w, left), w.pick("oeq ogt oge olt ole one ord ueq ugt uge ult ule une uno")
    holds = w.op(f"arith.cmpf {order}, {left}, {right.typed}", left.type.of("i1"))
    if w.chance(0.4):
        w.op(f"arith.select {holds}, {left}, {right} : {holds.type}, {left.type}", left.type)


@generates("float")
def float_cast(w: Writer) -> None:
    if w.chance(0.5):
        value = converted(w, an_integer(w), w.pick("i8 i16 i32 i64"))
        type_ = value.type.of(w.floating())
        value = w.op(f"arith.{w.pick('sitofp uitofp')} {value.typed} to {type_}", type_)
    else:
        value = a_float(w)
    for _ in range(w.number(0, 2)):
        value = converted(w, value, w.pick("f16 bf16 f32 f64"))
    if w.chance(0.25):
        whole = value.type.of(w.pick("i32 i64"))
        w.op(f"arith.{w.pick('fptosi fptoui')} {value.typed} to {whole}", whole)


@generates("float")
def rounding(w: Writer) -> None:
    value = a_float(w)
    value = w.op(f"math.{w.pick('ceil floor round roundeven trunc absf')} {value.typed}", value.type)
    if not value.type.dynamic and w.chance(0.3):
        # This turns the sign of a zero into a difference.
        _binary(w, "math.copysign", w.constant(value.type, "1.0"), value)


@generates("float")
def function(w: Writer) -> None:
    value = a_float(w)
    names = "exp exp2 expm1 log log2 log10 log1p sqrt rsqrt cbrt erf erfc sin cos tan"
    name = w.pick(names + " sinh cosh tanh asin acos atan asinh acosh atanh")
    w.op(f"math.{name} {value.typed}", value.type)


@generates("float")
def power(w: Writer) -> None:
    value, name = a_float(w), w.pick("powf powf fpowi atan2 copysign fma")
    if name == "fpowi":
        whole = value.type.of("i32")
        exponent = w.value(whole) if whole.dynamic or w.chance(0.4) else w.constant(whole, w.number(-3, 5))
        w.op(f"math.fpowi {value}, {exponent} : {value.type}, {whole}", value.type)
    else:
        third = f", {w.value(value.type)}" if name == "fma" else ""
        _binary(w, f"math.{name}", value, partner(w, value), third)


def _a_complex(w: Writer) -> Value:
    part = Type(w.pick("f32 f32 f64"))
    type_ = Type(f"complex<{part}>")
    if found := w.existing(lambda value: value.type.element.startswith("complex")):
        return found
    if w.chance(0.6):
        return w.argument(type_)
    return w.op(f"complex.create {w.value(part)}, {w.value(part)} : {type_}", type_)


@generates("complex")
def complex_function(w: Writer) -> None:
    value = _a_complex(w)
    single = (w.pick("exp expm1 log log1p sqrt rsqrt sin cos tan tanh sign neg conj"),)
    for name in w.pick(_INVERSES) if w.chance(0.3) else single:
        value = w.op(f"complex.{name} {value.typed}", value.type)


@generates("complex")
def complex_arithmetic(w: Writer) -> None:
    value = _a_complex(w)
    other, part = w.value(value.type), value.type.part
    if w.chance(0.3):
        parts = f"{w.pick('1.0 0.0 2.0')} : {part}, {w.pick('0.0 0.0 1.0')} : {part}"
        other = w.op(f"complex.constant [{parts}] : {value.type}", value.type)
    for _ in range(w.number(1, 2)):
        value = _binary(w, "complex." + w.pick("add sub mul div pow"), value, other)


@generates("complex")
def complex_part(w: Writer) -> None:
    value = _a_complex(w)
    w.op(f"complex.{w.pick('abs abs angle re im')} {value.typed}", value.type.part)
