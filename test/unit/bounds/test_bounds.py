"""Overruns and false layouts that constants show. What is not certain is left alone."""

import pytest
from helpers.lifetimes import check, notes, outcome

M = "memref<4x6xf32>"
PRELUDE = f"%s = memref.alloca() : {M}\n%v4 = arith.constant dense<0.0> : vector<4xf32>\n"
STORE = "memref.store %x, %in[{}] : T"


def verdict(body, before=""):
    return outcome(check(PRELUDE + body, before))


def in_loop(header, inside):
    return f"{header} {{\n{inside}\n}}"


def strided(rows):
    view = f"memref<{rows}x2xf32, strided<[8, 1]>>"
    cast = (
        f"%w = memref.reinterpret_cast %s to offset: [0], sizes: [{rows}, 2], strides: [8, 1] : {M} to {view}"
    )
    return f"{cast}\nlinalg.fill ins(%x : f32) outs(%w : {view})"


def window(offset):
    view = "memref<4xf32, strided<[1], offset: ?>>"
    return f"%w = memref.subview %s[%c3, {offset}] [1, 4] [1, 1] : {M} to {view}\nmemref.copy %w, %w : {view} to {view}"


def bytes_at(offset):
    return (
        f"%b = memref.alloca() : memref<35xi8>\n%w = memref.view %b[{offset}][] : memref<35xi8> to T\nuse %w"
    )


def sized(size):
    return f"%d = memref.alloca({size}) : memref<?xf32>\n%e = memref.load %d[%c7] : memref<?xf32>"


def transfer(in_bounds):
    return f"vector.transfer_write %v4, %s[%c3, %c3] {{in_bounds = [{in_bounds}]}} : vector<4xf32>, {M}"


@pytest.mark.parametrize(
    ("correct", "faulty"),
    [
        (STORE.format("%c7"), STORE.format("%c8")),
        tuple(in_loop(f"scf.for %i = %c0 to {end} step %c4", STORE.format("%i")) for end in ("%c8", "%c64")),
        tuple(
            in_loop(f"affine.for %i = {start} to 8", "%e = affine.load %in[%i - 1] : T") for start in (1, 0)
        ),
        tuple(in_loop(f"scf.forall (%i, %j) in (2, {end})", STORE.format("%j")) for end in (8, 9)),
        tuple(in_loop(f"affine.parallel (%i) = (0) to ({end})", STORE.format("%i")) for end in (8, 9)),
        tuple(
            in_loop(f"scf.parallel (%i) = (%c0) to ({end}) step (%c1)", STORE.format("%i"))
            for end in ("%c8", "%c64")
        ),
        tuple(in_loop(f"scf.if {flag}", STORE.format("%c8")) for flag in ("%false", "%true")),
        # Past the end of a row is legal while it stays in the buffer.
        tuple(f"vector.store %v4, %s[{row}, %c4] : {M}, vector<4xf32>" for row in ("%c2", "%c3")),
        (transfer("false"), transfer("true")),
        (strided(3), strided(4)),
        (window("%c2"), window("%c3")),
        (bytes_at("%c3"), bytes_at("%c4")),
        (sized("%c8"), sized("%c7")),
    ],
)
def test_an_overrun_and_its_twin(correct, faulty):
    assert (verdict(correct), verdict(faulty)) == ("proven", "out-of-bounds")


@pytest.mark.parametrize(
    "body",
    [
        STORE.format("%n"),
        in_loop("scf.if %f", STORE.format("%c8")),
        in_loop("scf.for %i = %c0 to %n step %c1", STORE.format("%c8")),
        in_loop("scf.for %i = %c8 to %c8 step %c1", STORE.format("%i")),
        in_loop(
            "scf.for %i = %c0 to %c64 step %c1",
            "%p = arith.cmpi ult, %i, %c8 : index\n" + in_loop("scf.if %p", STORE.format("%i")),
        ),
        'cf.assert %f, "no"\n' + STORE.format("%c8"),
        f"%mask = vector.create_mask %c2 : vector<4xi1>\nvector.maskedstore %s[%c3, %c4], %mask, %v4 : {M}, vector<4xi1>, vector<4xf32>",
        f"%mask = vector.create_mask %c2 : vector<4xi1>\nvector.mask %mask {{ {transfer('true')} }} : vector<4xi1>",
        window("%c3").split("\n")[0],
    ],
)
def test_what_is_not_certain_is_left_to_the_run(body):
    assert verdict(body) == "proven"


def test_an_overrun_names_the_op_the_buffer_its_size_and_the_offset():
    put = "func.func private @put(%b: T, %i: index, %x: f32) {\nmemref.store %x, %b[%i] : T\nreturn\n}"
    body = in_loop("affine.for %k = 0 to 10", "func.call @put(%in, %k, %x) : (T, index, f32) -> ()")
    (finding,) = check(body, put).findings
    assert (
        finding.message
        == "memref.store writes up to 8 bytes past the end of %in, which has 32 bytes: the access covers offsets 36 to 39"
    )
    assert notes(finding)[-2:] == ["when %k is 9", "in this call"]


def cast(offset, rows, columns, claimed="memref<?x?xf32>"):
    view = "memref<?x?xf32, strided<[6, 1], offset: ?>>"
    return f"%c6 = arith.constant 6 : index\n%w = memref.subview %s[{offset}, 0] [{rows}, {columns}] [1, 1] : {M} to {view}\n%k = memref.cast %w : {view} to {claimed}"


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (cast("%c0", "%c2", "%c6"), "proven"),
        (cast("%c0", "%c2", "%c3"), "layout"),
        (cast("%c1", "%c2", "%c6"), "layout"),
        # The stride of a single row is never used, and an empty view has no elements to misplace.
        (cast("%c0", "%c1", "%c3"), "proven"),
        (cast("%c1", "%c0", "%c3"), "proven"),
        (cast("%n", "%c2", "%m"), "proven"),
        (cast("%c0", "%c2", "%c6", "memref<3x6xf32>"), "layout"),
    ],
)
def test_a_cast_that_claims_another_layout(body, expected):
    assert verdict(body) == expected
