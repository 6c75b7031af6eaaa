"""Each kind of op that the JIT lowers, against the reference, with which it shares no code."""

import ml_dtypes
import numpy as np
import pytest
from helpers.jit import assert_same_bits, finding, floats, program, random_arguments, run, values

from mlirguard.ir.evaluation import Arithmetic
from mlirguard.ir.reading.parsing import parse
from mlirguard.reference import Reference
from mlirguard.support.errors import Unsupported

PRELUDE = """
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %c2 = arith.constant 2 : index
  %pad = arith.constant -7.0 : f32
"""

# name: (signature, body, what goes before the function)
MODULES = {
    "softmax": (
        "(%a: memref<3x?x4xf32>, %b: memref<3x?x4xf32>)",
        "linalg.softmax dimension(1) ins(%a : memref<3x?x4xf32>) outs(%b : memref<3x?x4xf32>)\n return",
    ),
    "pack and unpack": (
        "(%a: memref<5x7xf32>, %p: memref<3x3x3x2xf32>, %b: memref<5x7xf32>)",
        """linalg.pack %a padding_value(%pad : f32) outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [3, 2] into %p : memref<5x7xf32> -> memref<3x3x3x2xf32>
        linalg.unpack %p outer_dims_perm = [1, 0] inner_dims_pos = [1, 0] inner_tiles = [3, 2] into %b : memref<3x3x3x2xf32> -> memref<5x7xf32>
        return""",
    ),
    "maps that are not linear": (
        "(%a: memref<3x2xf32>, %b: memref<6xf32>)",
        """linalg.generic {indexing_maps = [affine_map<(i) -> (i floordiv 2, i mod 2)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
            ins(%a : memref<3x2xf32>) outs(%b : memref<6xf32>) { ^bb0(%x: f32, %y: f32): linalg.yield %x : f32 }
        return""",
    ),
    "a reversing map, and a loop index inside a branch": (
        "(%a: memref<6xindex>, %b: memref<6xindex>)",
        """linalg.generic {indexing_maps = [affine_map<(i) -> (5 - i)>, affine_map<(i) -> (i)>], iterator_types = ["parallel"]}
            ins(%a : memref<6xindex>) outs(%b : memref<6xindex>) {
        ^bb0(%x: index, %y: index):
          %big = arith.cmpi sgt, %x, %c1 : index
          %i = linalg.index 0 : index
          %r = scf.if %big -> index { %s = arith.addi %x, %y : index
            scf.yield %s : index } else { scf.yield %i : index }
          linalg.yield %r : index
        }
        return""",
    ),
    "pooling, fill and elementwise": (
        "(%a: memref<1x4x4x2xf32>, %w: memref<2x2xf32>, %b: memref<1x2x2x2xf32>, %i: memref<3xf16>)",
        """linalg.fill ins(%pad : f32) outs(%b : memref<1x2x2x2xf32>)
        linalg.pooling_nhwc_max {strides = dense<2> : tensor<2xi64>} ins(%a, %w : memref<1x4x4x2xf32>, memref<2x2xf32>) outs(%b : memref<1x2x2x2xf32>)
        linalg.mul ins(%i, %i : memref<3xf16>, memref<3xf16>) outs(%i : memref<3xf16>)
        return""",
    ),
    "transfers": (
        "(%a: memref<4x5xf32>, %b: memref<4x5xf32>, %m: vector<2x3xi1>, %r: vector<3xi1>) -> (vector<3x2xf32>, vector<2x3xf32>, vector<f32>)",
        """%t = vector.transfer_read %a[%c1, %c2], %pad, %m {permutation_map = affine_map<(i, j) -> (j, i)>} : memref<4x5xf32>, vector<3x2xf32>
        %s = vector.transfer_read %a[%c2, %c1], %pad, %r {in_bounds = [true, false], permutation_map = affine_map<(i, j) -> (0, i)>} : memref<4x5xf32>, vector<2x3xf32>
        %z = vector.transfer_read %a[%c2, %c1], %pad : memref<4x5xf32>, vector<f32>
        vector.transfer_write %t, %b[%c2, %c2] : vector<3x2xf32>, memref<4x5xf32>
        vector.mask %m { vector.transfer_write %s, %b[%c0, %c0] : vector<2x3xf32>, memref<4x5xf32> } : vector<2x3xi1>
        return %t, %s, %z : vector<3x2xf32>, vector<2x3xf32>, vector<f32>""",
    ),
    "gather, scatter, expand and compress": (
        "(%a: memref<8xf32>, %b: memref<8xf32>, %c: memref<8xf32>, %m: vector<4xi1>, %v: vector<4xf32>) -> (vector<4xf32>, vector<4xf32>, vector<4xf32>)",
        """%i = arith.constant dense<[3, -1, 0, 5]> : vector<4xi32>
        %g = vector.gather %a[%c1][%i], %m, %v : memref<8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
        vector.scatter %b[%c1][%i], %m, %v : memref<8xf32>, vector<4xi32>, vector<4xi1>, vector<4xf32>
        %e = vector.expandload %a[%c2], %m, %v : memref<8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
        vector.compressstore %c[%c1], %m, %v : memref<8xf32>, vector<4xi1>, vector<4xf32>
        %l = vector.maskedload %a[%c2], %m, %v : memref<8xf32>, vector<4xi1>, vector<4xf32> into vector<4xf32>
        return %g, %e, %l : vector<4xf32>, vector<4xf32>, vector<4xf32>""",
    ),
    "vector reductions": (
        "(%a: vector<2x3xf32>, %b: vector<3x4xf32>, %c: vector<2x4xf32>, %s: vector<2xf32>, %m: vector<2x3xi1>, %h: vector<5xbf16>) -> (vector<2x4xf32>, vector<2xf32>, vector<2x3xf32>, vector<2xf32>, bf16, vector<2x2xf32>)",
        """%p = vector.contract {indexing_maps = [affine_map<(i, j, k) -> (i, k)>, affine_map<(i, j, k) -> (k, j)>, affine_map<(i, j, k) -> (i, j)>], iterator_types = ["parallel", "parallel", "reduction"]} %a, %b, %c : vector<2x3xf32>, vector<3x4xf32> into vector<2x4xf32>
        %r = vector.multi_reduction <add>, %a, %s [1] : vector<2x3xf32> to vector<2xf32>
        %scan:2 = vector.scan <add>, %a, %s {inclusive = true, reduction_dim = 1 : i64} : vector<2x3xf32>, vector<2xf32>
        %q = vector.mask %m { vector.multi_reduction <maximumf>, %a, %s [1] : vector<2x3xf32> to vector<2xf32> } : vector<2x3xi1> -> vector<2xf32>
        %t = vector.reduction <add>, %h : vector<5xbf16> into bf16
        %o = vector.outerproduct %s, %r : vector<2xf32>, vector<2xf32>
        return %p, %r, %scan#0, %q, %t, %o : vector<2x4xf32>, vector<2xf32>, vector<2x3xf32>, vector<2xf32>, bf16, vector<2x2xf32>""",
    ),
    "contractions that widen": (
        "(%a: vector<3xi8>, %s: i32, %h: vector<3xbf16>, %t: f32) -> (i32, f32)",
        """%i = vector.contract #dot %a, %a, %s : vector<3xi8>, vector<3xi8> into i32
        %f = vector.contract #dot %h, %h, %t : vector<3xbf16>, vector<3xbf16> into f32
        return %i, %f : i32, f32""".replace(
            "#dot",
            '{indexing_maps = [affine_map<(k) -> (k)>, affine_map<(k) -> (k)>, affine_map<(k) -> ()>], iterator_types = ["reduction"]}',
        ),
    ),
    "rows picked at run time": (
        "(%a: vector<4x4x4xf32>, %i: index, %j: index) -> (f32, vector<4x4x4xf32>)",
        """%x = vector.extract %a[%i, 1, %j] : f32 from vector<4x4x4xf32>
        %row = vector.extract %a[%j, %i] : vector<4xf32> from vector<4x4x4xf32>
        %b = vector.insert %row, %a[0, %i] : vector<4xf32> into vector<4x4x4xf32>
        return %x, %b : f32, vector<4x4x4xf32>""",
    ),
    "vector shapes": (
        "(%a: vector<2x4xf32>, %n: index) -> (vector<4x2xf32>, vector<2x4xi1>, vector<2x8xf32>, vector<4xindex>, vector<2x4xf32>, vector<2x4xbf16>)",
        """%t = vector.transpose %a, [1, 0] : vector<2x4xf32> to vector<4x2xf32>
        %m = vector.create_mask %c1, %n : vector<2x4xi1>
        %i = vector.interleave %a, %a : vector<2x4xf32> -> vector<2x8xf32>
        %s = vector.step : vector<4xindex>
        %e = math.erf %a : vector<2x4xf32>
        %x = math.expm1 %e : vector<2x4xf32>
        %h = arith.truncf %a : vector<2x4xf32> to vector<2x4xbf16>
        %d = arith.mulf %h, %h : vector<2x4xbf16>
        return %t, %m, %i, %s, %x, %d : vector<4x2xf32>, vector<2x4xi1>, vector<2x8xf32>, vector<4xindex>, vector<2x4xf32>, vector<2x4xbf16>""",
    ),
    "scalable vectors": (
        "(%a: memref<8xf32>) -> index",
        """%v = vector.load %a[%c0] : memref<8xf32>, vector<[4]xf32>
        %w = arith.addf %v, %v : vector<[4]xf32>
        %h = vector.scalable.extract %w[2] : vector<2xf32> from vector<[4]xf32>
        %u = vector.scalable.insert %h, %w[0] : vector<2xf32> into vector<[4]xf32>
        vector.store %u, %a[%c2] : memref<8xf32>, vector<[4]xf32>
        %s = vector.vscale
        return %s : index""",
    ),
    "complex": (
        "(%a: complex<f32>, %b: complex<f32>, %m: memref<3xcomplex<f32>>) -> (complex<f32>, f32, complex<f32>)",
        """%p = complex.mul %a, %b : complex<f32>
        %q = complex.div %p, %b : complex<f32>
        %r = complex.abs %q : complex<f32>
        %e = complex.exp %a : complex<f32>
        %t = complex.tanh %e : complex<f32>
        linalg.fill ins(%t : complex<f32>) outs(%m : memref<3xcomplex<f32>>)
        return %q, %r, %e : complex<f32>, f32, complex<f32>""",
    ),
    "integers": (
        "(%a: i32, %b: i32, %n: index, %m: memref<3xi4>, %w: i24) -> (i32, i32, i32, index, i24, i32, i1)",
        """%p = math.ipowi %a, %b : i32
        %c = arith.ceildivsi %a, %b : i32
        %z = math.ctlz %a : i32
        %d = index.floordivs %n, %c2
        %k = arith.constant -3 : i4
        %x = memref.load %m[%c1] : memref<3xi4>
        %y = arith.muli %x, %k : i4
        memref.store %y, %m[%c0] : memref<3xi4>
        %big = arith.constant -70000 : i24
        %v = arith.muli %w, %big : i24
        %sum, %carry = arith.addui_extended %a, %b : i32, i1
        return %p, %c, %z, %d, %v, %sum, %carry : i32, i32, i32, index, i24, i32, i1""",
    ),
    "affine": (
        "(%a: memref<4x6xf32>, %n: index) -> (f32, index, index, index)",
        """%s = affine.parallel (%i, %j) = (0, 0) to (4, 6) step (1, 2) reduce ("maximumf") -> f32 {
          %v = affine.load %a[%i, %j + 1] : memref<4x6xf32>
          affine.yield %v : f32
        }
        %v = affine.vector_load %a[1, 2] : memref<4x6xf32>, vector<4xf32>
        affine.vector_store %v, %a[0, 0] : memref<4x6xf32>, vector<4xf32>
        %d:2 = affine.delinearize_index %n into (4, 2) : index, index
        %l = affine.linearize_index [%d#1, %d#0] by (2, 4) : index
        return %s, %d#0, %d#1, %l : f32, index, index, index""",
    ),
    "control flow": (
        "(%n: index, %c: i1, %x: f32) -> f32",
        """%g = func.constant @twice : (f32) -> f32
        %y = scf.index_switch %n -> f32
        case 1 { scf.yield %pad : f32 }
        default { %t = func.call_indirect %g(%x) : (f32) -> f32
          scf.yield %t : f32 }
        %z = scf.execute_region -> f32 { cf.br ^next
          ^next: scf.yield %y : f32 }
        %u = ub.poison : f32
        cf.cond_br %c, ^end(%z : f32), ^end(%y : f32)
        ^end(%r: f32): return %r : f32""",
        "func.func private @twice(%x: f32) -> f32 { %y = arith.addf %x, %x : f32\n return %y : f32 }",
    ),
    "views and atomics": (
        "(%a: memref<2x6xf32>, %x: f32) -> (f32, f32, f32, index)",
        """%shape = memref.alloca() : memref<1xindex>
        %twelve = arith.constant 12 : index
        memref.store %twelve, %shape[%c0] : memref<1xindex>
        %flat = memref.reshape %a(%shape) : (memref<2x6xf32>, memref<1xindex>) -> memref<?xf32>
        %t = memref.transpose %a (i, j) -> (j, i) : memref<2x6xf32> to memref<6x2xf32, strided<[1, 6]>>
        %old = memref.atomic_rmw addf %x, %flat[%c2] : (f32, memref<?xf32>) -> f32
        %most = memref.atomic_rmw maximumf %x, %flat[%c1] : (f32, memref<?xf32>) -> f32
        %v = memref.load %t[%c2, %c1] : memref<6x2xf32, strided<[1, 6]>>
        %u = memref.cast %a : memref<2x6xf32> to memref<*xf32>
        %r = memref.rank %u : memref<*xf32>
        return %old, %most, %v, %r : f32, f32, f32, index""",
    ),
    "memory spaces": (
        "(%a: memref<4xf32, 1>) -> f32",
        """%b = memref.alloc() : memref<4xf32, #gpu.address_space<workgroup>>
        memref.copy %a, %b : memref<4xf32, 1> to memref<4xf32, #gpu.address_space<workgroup>>
        %c = memref.memory_space_cast %b : memref<4xf32, #gpu.address_space<workgroup>> to memref<4xf32>
        %v = memref.load %c[%c2] : memref<4xf32>
        memref.dealloc %b : memref<4xf32, #gpu.address_space<workgroup>>
        return %v : f32""",
    ),
}


@pytest.mark.parametrize("name", MODULES)
def test_agrees_with_the_reference(name):
    signature, body, *before = MODULES[name]
    text = f"func.func @f{signature} {{{PRELUDE}{body}\n}}\n{''.join(before)}"
    arguments = random_arguments(text)
    ours = values(program(text).run(arguments))
    theirs = Reference(parse(text), "f")(arguments, Arithmetic("written")).outputs
    assert [(a.dtype, a.shape) for a in ours] == [(o.array.dtype, o.array.shape) for o in theirs]
    for got, wanted in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(got.astype(complex), wanted.array.astype(complex), rtol=1e-5, atol=1e-6)


def test_globals_of_each_type():
    contents = {"f32": "dense_resource<blob>", "bf16": "dense<[1.0, 2.0]>", "i1": "dense<[false, true]>"}
    contents |= {"i4": "dense<[1, -3]>", "f8E5M2": "dense<[1.0, -3.0]>", "complex<f32>": "dense<(3.0, 4.0)>"}
    types = [f"memref<2x{type_}>" for type_ in contents]
    lines = [f"memref.global @g{i} : {types[i]} = {value}" for i, value in enumerate(contents.values())]
    lines += [f"func.func @f() -> ({', '.join(types)}) {{"]
    lines += [f"%{i} = memref.get_global @g{i} : {type_}" for i, type_ in enumerate(types)]
    lines += [f"return %0, %1, %2, %3, %4, %5 : {', '.join(types)} }}"]
    lines += ['{-# dialect_resources: { builtin: { blob: "0x040000000000803F00000040" } } #-}']
    assert [array[1] for array in values(run("\n".join(lines)))] == [2, 2, True, -3, -3, 3 + 4j]


def test_a_layout_without_strides():
    tiled = "memref<4x4xf32, affine_map<(i, j) -> (i floordiv 2, j, i mod 2)>>"
    text = f"""func.func @f(%a: {tiled}) -> f32 {{
      %t = memref.alloca() : {tiled}
      memref.copy %a, %t : {tiled} to {tiled}
      %v = affine.load %t[3, 2] : {tiled}
      return %v : f32 }}"""
    assert values(run(text, floats(4, 4)))[0] == 14


UNARY = "absf acos asin asinh atan atanh cbrt ceil cos cosh erf erfc exp exp2 expm1 floor log log10 log1p log2 round roundeven rsqrt sin sinh sqrt tan tanh trunc"


@pytest.mark.parametrize(("type_", "error"), [("f64", 1e-14), ("f32", 1e-6), ("f16", 1e-3), ("bf16", 8e-3)])
def test_math_is_as_accurate_as_its_type(type_, error):
    names = UNARY.split()
    lines = [f"%{name} = math.{name} %x : {type_}" for name in names]
    lines += [f"%{name} = math.{name} %x, %y : {type_}" for name in ("atan2", "powf", "copysign")]
    lines += [f"%{name} = arith.{name} %x, %y : {type_}" for name in ("remf", "maximumf", "minnumf")]
    lines += [f"%fpowi = math.fpowi %y, %n : {type_}, i64", f"%fma = math.fma %x, %y, %x : {type_}"]
    lines += [f"%clampf = math.clampf %y to [%x, %x] : {type_}", f"%sine, %cosine = math.sincos %y : {type_}"]
    results = [line.split()[0].rstrip(",") for line in lines]
    types = ", ".join([type_] * len(results))
    body = "\n".join(lines)
    text = f"func.func @f(%x: {type_}, %y: {type_}, %n: i64) -> ({types}) {{\n{body}\nreturn {', '.join(results)} : {types} }}"
    dtype = random_arguments(text)[0].dtype
    arguments = [np.asarray(0.001, dtype), np.asarray(1.25, dtype), np.asarray(-5)]
    wanted = [output.array for output in Reference(parse(text), "f")(arguments, Arithmetic()).outputs]
    np.testing.assert_allclose(np.float64(values(run(text, *arguments))), np.float64(wanted), rtol=error)


SMALL_FLOATS = {
    "bf16": ml_dtypes.bfloat16,
    "f16": np.float16,
    "f8E3M4": ml_dtypes.float8_e3m4,
    "f8E4M3": ml_dtypes.float8_e4m3,
    "f8E5M2": ml_dtypes.float8_e5m2,
    "f8E4M3FN": ml_dtypes.float8_e4m3fn,
    "f8E4M3FNUZ": ml_dtypes.float8_e4m3fnuz,
    "f8E4M3B11FNUZ": ml_dtypes.float8_e4m3b11fnuz,
    "f8E5M2FNUZ": ml_dtypes.float8_e5m2fnuz,
}


@pytest.mark.parametrize("name", SMALL_FLOATS)
def test_small_floats_round_as_numpy_does(name):
    dtype = np.dtype(SMALL_FLOATS[name])
    with np.errstate(all="ignore"):
        every = np.arange(1 << 8 * dtype.itemsize).astype(f"u{dtype.itemsize}").view(dtype).astype(np.float32)
        ties = every[:-1] / 2 + every[1:] / 2
        inputs = np.concatenate([every, ties, np.nextafter(ties, 0), every * np.float32(1.05), every * 2])
        narrow = inputs.astype(dtype)
    text = f"""
    func.func @f(%x: memref<?xf32>, %narrow: memref<?x{name}>) {{
      linalg.copy ins(%x : memref<?xf32>) outs(%narrow : memref<?x{name}>)
      linalg.copy ins(%narrow : memref<?x{name}>) outs(%x : memref<?xf32>)
      return
    }}"""
    assert_same_bits(values(run(text, inputs, np.zeros_like(narrow))), [narrow.astype(np.float32), narrow])


@pytest.mark.parametrize(
    ("op", "named"),
    [
        ('"mine.op"() : () -> ()', "mine.op at test.mlir:2"),
        ("gpu.barrier", "gpu.barrier at test.mlir:2"),
        ("func.call @missing() : () -> ()", "@missing"),
        ("func.call @sync() : () -> ()", "@sync"),
    ],
)
def test_what_cannot_run_is_named(op, named):
    text = f"func.func @f() {{\n {op}\n return }}\n func.func private @missing()\n func.func private @sync()"
    with pytest.raises(Unsupported, match=named):
        program(text)


def test_what_the_entry_does_not_reach_is_not_compiled():
    text = """
    func.func private @missing()
    func.func private @cbrtf(f32) -> f32
    func.func @other() { "mine.op"() : () -> ()
      call @missing() : () -> ()
      return }
    func.func @f(%x: f32) -> f32 { %y = call @cbrtf(%x) : (f32) -> f32
      return %y : f32 }"""
    assert values(run(text, 8.0)) == [2.0]


def through_dma(stride=4, between=""):
    return f"""func.func @f(%m: memref<4x4xi32>, %i: index) -> i32 {{
      %c1 = arith.constant 1 : index
      %two = arith.constant 2 : index
      %four = arith.constant 4 : index
      %stride = arith.constant {stride} : index
      %tile = memref.alloca() : memref<2x2xi32, 1>
      %tag = memref.alloca() : memref<1xi32>
      affine.dma_start %m[symbol(%i), 1], %tile[0, 0], %tag[0], %four, %stride, %two
        : memref<4x4xi32>, memref<2x2xi32, 1>, memref<1xi32>
      {between}
      affine.dma_wait %tag[0], %four : memref<1xi32>
      %r = memref.load %tile[%c1, %c1] : memref<2x2xi32, 1>
      return %r : i32
    }}"""


@pytest.mark.parametrize("passes", ["symbol-dce", "lower-affine"])
def test_an_awaited_dma_is_a_guarded_copy(passes):
    grid = np.arange(16, dtype=np.int32).reshape(4, 4)
    assert values(run(through_dma(), grid, 2, passes=passes))[0] == grid[3, 2]
    finding(run(through_dma(stride=8), grid, 2, passes=passes), "out-of-bounds")


def test_a_dma_beside_another_access_does_not_run():
    with pytest.raises(Unsupported, match="dma"):
        program(through_dma(between="%early = memref.load %tile[%c1, %c1] : memref<2x2xi32, 1>"))
