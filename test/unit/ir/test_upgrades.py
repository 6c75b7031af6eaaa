import numpy as np
import pytest
from helpers.product import check
from hypothesis import given
from hypothesis import strategies as st

from mlirguard.ir.bindings import MLIR_VERSION, to_bytes, walk
from mlirguard.ir.reading.parsing import parse
from mlirguard.ir.reading.upgrades import upgrade

A = np.arange(6, dtype=np.float32).reshape(2, 3)
T = "tensor<2x3xf32>"
EMPTY = f"%e = tensor.empty() : {T}\n"
ZERO = "%z = arith.constant dense<0.0> : "

# The old body, its result type, and what it means for the argument A.
OLD = {
    "tosa.const": (
        f'%c = "tosa.const"() <{{value = dense<2.0> : {T}}}> : () -> {T}\n%r = tosa.add %a, %c : ({T}, {T}) -> {T}',
        T,
        A + 2,
    ),
    "to_memref": (
        "%m = bufferization.to_memref %a : memref<2x3xf32>\n%r = bufferization.to_tensor %m restrict : memref<2x3xf32>",
        T,
        A,
    ),
    "tensor.pack": (
        f"%p = tensor.empty() : tensor<1x3x2xf32>\n%r = tensor.pack %a inner_dims_pos = [0] inner_tiles = [2] into %p : {T} -> tensor<1x3x2xf32>",
        "tensor<1x3x2xf32>",
        A.T[None],
    ),
    "expand_shape": (
        f"%r = tensor.expand_shape %a [[0, 1], [2]] : {T} into tensor<1x2x3xf32>",
        "tensor<1x2x3xf32>",
        A[None],
    ),
    "transpose_a": (
        f"{ZERO}tensor<3x3xf32>\n%r = linalg.matmul_transpose_a ins(%a, %a : {T}, {T}) outs(%z : tensor<3x3xf32>) -> tensor<3x3xf32>",
        "tensor<3x3xf32>",
        A.T @ A,
    ),
    "transpose_b": (
        f"{ZERO}tensor<2x2xf32>\n%r = linalg.matmul_transpose_b ins(%a, %a : {T}, {T}) outs(%z : tensor<2x2xf32>) -> tensor<2x2xf32>",
        "tensor<2x2xf32>",
        A @ A.T,
    ),
    "elemwise_binary": (
        f"{EMPTY}%s = arith.constant 2 : i32\n%r = linalg.elemwise_binary {{fun = #linalg.binary_fn<max_signed>}}\n"
        f"ins(%a, %s : {T}, i32) outs(%e : {T}) -> {T}",
        T,
        np.maximum(A, 2),
    ),
    "elemwise_unary": (
        f"{EMPTY}%r = linalg.elemwise_unary ins(%a : {T}) outs(%e : {T}) -> {T}",
        T,
        np.exp(A),
    ),
    "map": (
        f"{EMPTY}%r = linalg.map ins(%a : {T}) outs(%e : {T}) (%v: f32) {{\n%n = arith.negf %v : f32\nlinalg.yield %n : f32\n}}",
        T,
        -A,
    ),
    "vector elements": (
        f"%c = arith.constant 1 : index\n%i = arith.constant 2 : i32\n%s = tensor.extract %a[%c, %c] : {T}\n%v = vector.splat %s : vector<4xf32>\n"
        "%w = vector.insertelement %s, %v[%c : index] : vector<4xf32>\n%r = vector.extractelement %w[%i : i32] : vector<4xf32>",
        "f32",
        A[1, 1],
    ),
}


def module(body, result):
    return f"func.func @f(%a: {T}) -> {result} {{\n{body}\nreturn %r : {result}\n}}\n"


@pytest.mark.parametrize("name", OLD)
def test_old_syntax_keeps_its_meaning_and_is_noted(name):
    body, result, expected = OLD[name]
    checked = check(module(body, result), inputs=[A], expect=[expected])
    assert checked.verdict == "pass", checked
    assert any(note.startswith("upgraded older syntax") for note in checked.notes)


def elemwise(attributes, source, target):
    a, b = f"tensor<4x{source}>", f"tensor<4x{target}>"
    arity, inputs = ("unary", f"%a : {a}") if "unary" in attributes else ("binary", f"%a, %a : {a}, {a}")
    return (
        f"#alias = #linalg.binary_fn<mul>\nfunc.func @f(%a: {a}, %e: {b}) {{\n"
        f"%r = linalg.elemwise_{arity} {{{attributes}}} ins({inputs}) outs(%e : {b}) -> {b}\nreturn\n}}"
    )


# The bodies are those that mlir-opt 19 gives these ops.
@pytest.mark.parametrize(
    ("attributes", "source", "target", "body"),
    [
        ("", "i1", "i1", "ori"),
        ("fun = #linalg.binary_fn<add>", "i1", "i8", "extsi extsi addi"),
        ("fun = #linalg.binary_fn<add>", "i8", "i1", "trunci trunci ori"),
        ("fun = #linalg.binary_fn<mul>", "i1", "i1", "andi"),
        ("fun = #linalg.binary_fn<max_unsigned>", "i8", "i32", "extsi extsi maxui"),
        ("cast = #linalg.type_fn<cast_unsigned>", "i8", "i32", "extui extui addi"),
        ("fun = #alias", "f32", "f32", "mulf"),
        ("fun = #linalg.binary_fn<sub>", "complex<f32>", "complex<f32>", "sub"),
        ("fun = #linalg.unary_fn<square>", "f16", "f32", "extf mulf"),
    ],
)
def test_an_old_elementwise_op_gets_the_body_that_it_had(attributes, source, target, body):
    upgraded = parse(upgrade(elemwise(attributes, source, target))[0])
    names = [op.name for op in walk(upgraded.operation) if op.name.startswith(("arith.", "complex."))]
    assert [name.partition(".")[2] for name in names] == body.split()


@pytest.mark.parametrize("attributes", ["fun = #unknown", '"fun" = #alias', "fun = #linalg.binary_fn<sub>"])
def test_an_op_whose_meaning_is_in_doubt_is_not_upgraded(attributes):
    assert upgrade(elemwise(attributes, "i1", "i1"))[1] == []


@pytest.mark.parametrize(
    ("version", "expected"),
    [
        (19, "to_memref %t : memref<4xf32>"),
        (20, "to_memref %t : tensor<4xf32> to memref<4xf32>"),
        (21, "to_buffer %t : tensor<4xf32> to memref<4xf32>"),
    ],
)
def test_an_upgrade_is_made_only_for_a_version_that_needs_it(version, expected):
    assert upgrade("bufferization.to_memref %t : memref<4xf32>", version)[0] == f"bufferization.{expected}"


def test_the_version_is_the_wheels():
    assert f"MLIR{MLIR_VERSION}.".encode() in to_bytes(parse(""))


def test_a_type_alias_is_seen_through():
    text = "!m = memref<4x?xcomplex<f32>, strided<[?, 1]>>\n%t = bufferization.to_tensor %m restrict : !m\n"
    assert upgrade(text)[0].endswith(": !m to tensor<4x?xcomplex<f32>>\n")


def test_comments_strings_and_names_are_left_alone():
    text = (
        '// tensor.pack linalg.matmul_transpose_a\n%tensor.pack = "x.y"() {a = "a tensor.pack"} : () -> i1\n'
    )
    assert upgrade(text) == (text, [])


WORDS = sorted(
    {word for body, _, _ in OLD.values() for word in body.split(" ")} | {*'\n"<>(){}', "//", "!m", "!m ="}
)
mutations = st.tuples(
    st.sampled_from(sorted(OLD)),
    st.lists(st.tuples(st.integers(0, 60), st.sampled_from(["", *WORDS])), max_size=4),
)


@given(mutations)
def test_upgrading_damaged_text_keeps_its_lines(mutation):
    words = OLD[mutation[0]][0].split(" ")
    for position, word in mutation[1]:
        words[position % len(words)] = word
    text = " ".join(words)
    assert upgrade(text)[0].count("\n") == text.count("\n")


def test_a_loop_wrapper_loses_its_terminator():
    old = """func.func @f(%n: index) { omp.parallel { omp.wsloop {
        omp.loop_nest (%i) : index = (%n) to (%n) step (%n) { omp.yield }
        omp.terminator loc(unknown) } omp.terminator } return }"""
    names = [op.name for op in walk(parse(upgrade(old)[0]).operation)]
    assert names.count("omp.terminator") == 1


@pytest.mark.parametrize(("limit", "is_upgraded"), [("0xFF800000 : f32", True), ("0xFC00 : f16", False)])
def test_a_clamp_of_no_known_form_is_left_to_the_parser(limit, is_upgraded):
    limits = f"min_int = 0 : i64, max_int = 1 : i64, min_fp = {limit}, max_fp = 1.0 : f32"
    _, forms = upgrade(f"%r = tosa.clamp %x {{{limits}}} : (tensor<2xf64>) -> tensor<2xf64>")
    assert bool(forms) == is_upgraded
