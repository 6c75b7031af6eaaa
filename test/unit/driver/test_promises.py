"""Each false promise of a compiled function, beside its nearest true one."""

import pytest

import mlirguard

BUFFER = "memref<16xf32>"
SHIFTED = "memref<8xf32, strided<[1], offset: {0}>>"
PART = "memref<?xf32, strided<[1], offset: ?>>"
ROWS = "memref<4x4xf32>"
ROW = "memref<?xf32, strided<[1]>>"


def scalar(body, arguments="%x: i8", result="i8"):
    return f"({arguments}) -> {result} {{\n{body}\nreturn %r : {result}\n}}"


def sum_of_two(flag):
    return scalar(f"%r = arith.addi %x, %y {flag} : i8", "%x: i8, %y: i8")


def of_two(op):
    return scalar(f"%r = {op} : i8", "%x: i8, %y: i8")


def assuming(predicate):
    claim = f"%c = arith.cmpi {predicate}, %r, %x : i8\nllvm.intr.assume %c : i1" if predicate else ""
    return scalar(f"%r = arith.maxsi %x, %y : i8\n{claim}", "%x: i8, %y: i8")


def halved_sum(flag):
    return scalar(
        f"%c = arith.constant 1 : i8\n%h = arith.shrsi %x, %c : i8\n%r = arith.addi %h, %h {flag} : i8"
    )


def rounded_down(flag):
    return scalar(
        f"%c = arith.constant 2 : i8\n%h = arith.shrui %x, %c {flag} : i8\n%r = arith.shli %h, %c : i8"
    )


def widened(flag):
    return scalar(f"%r = arith.extui %x {flag} : i8 to i32", result="i32")


def is_nan(flag):
    return scalar(f"%r = arith.cmpf uno, %x, %x {flag} : f32", "%x: f32", "i1")


def through_an_integer(join):
    body = """%limit = arith.constant 100.0 : f32
      %size = math.absf %x : f32
      %bounded = arith.minimumf %size, %limit : f32
      %whole = arith.fptosi %bounded : f32 to i32
      %back = arith.sitofp %whole : i32 to f32
      %floor = math.floor %bounded : f32"""
    return scalar(f"{body}\n%r = {join} : f32", "%x: f32", "f32")


def guarded_shift(join):
    body = """%width = arith.constant 8 : i8
      %no = arith.constant false
      %short = arith.cmpi ult, %y, %width : i8
      %shifted = arith.shli %x, %y : i8
      %bit = arith.trunci %shifted : i8 to i1"""
    return scalar(f"{body}\n%r = {join} : i1", "%x: i8, %y: i8", "i1")


def branch(flag):
    body = f"""%sum = arith.addi %x, %y {flag} : i8
      %less = arith.cmpi slt, %sum, %x : i8
      %r = scf.if %less -> i8 {{ scf.yield %x : i8 }} else {{ scf.yield %y : i8 }}"""
    return scalar(body, "%x: i8, %y: i8")


def padded(padding, lane):
    body = f"""%c = arith.constant 14 : index
      %padding = {padding} : f32
      %v = vector.transfer_read %m[%c], %padding : {BUFFER}, vector<4xf32>
      %r = vector.extract %v[{lane}] : f32 from vector<4xf32>"""
    return scalar(body, f"%m: {BUFFER}", "f32")


def in_a_copy(access, allocation="{alignment = 64}"):
    body = f"""%c0 = arith.constant 0 : index
      %c1 = arith.constant 1 : index
      %c4 = arith.constant 4 : index
      %b = memref.alloc() {allocation} : {BUFFER}
      memref.copy %m, %b : {BUFFER} to {BUFFER}
      {access}
      memref.dealloc %b : {BUFFER}"""
    return scalar(body, f"%m: {BUFFER}", "f32")


def load(index, alignment=4, **options):
    return in_a_copy(f"%r = memref.load %b[{index}] {{alignment = {alignment}}} : {BUFFER}", **options)


def assumed(offset, alignment):
    view = SHIFTED.format(offset)
    return in_a_copy(f"""%v = memref.subview %b[{offset}] [8] [1] : {BUFFER} to {view}
      %a = memref.assume_alignment %v, {alignment} : {view}
      %r = memref.load %a[%c0] : {view}""")


def distinct(offset):
    first, second = "memref<8xf32, strided<[1]>>", SHIFTED.format(offset)
    return in_a_copy(f"""%v = memref.subview %b[0] [8] [1] : {BUFFER} to {first}
      %w = memref.subview %b[{offset}] [8] [1] : {BUFFER} to {second}
      %p, %q = memref.distinct_objects %v, %w : {first}, {second}
      %r = memref.load %p[%c0] : {first}""")


def row(size, read=f"%v[%c0] : {ROW}"):
    body = f"""%c0 = arith.constant 0 : index
      %n = arith.constant {size} : index
      %v = memref.subview %m[0, 0] [1, %n] [1, 1] : {ROWS} to {ROW}
      %r = memref.load {read}"""
    return scalar(body, f"%m: {ROWS}", "f32")


NSW, ZERO = "overflow<nsw>", "arith.constant 0.0"
SELECTED = guarded_shift("arith.select %short, %bit, %no")
# The source, the compiled function, and what the finding says, if there is to be one.
PAIRS = {
    "nsw": (sum_of_two(""), sum_of_two(NSW), "arith.addi is marked nsw, but overflows"),
    "nuw": (sum_of_two(NSW), sum_of_two("overflow<nsw, nuw>"), "is marked nuw"),
    "nsw_that_holds": (halved_sum(""), halved_sum(NSW), None),
    "nsw_of_the_source": (sum_of_two(NSW), sum_of_two(NSW), None),
    "exact": (rounded_down(""), rounded_down("exact"), "drops a set bit"),
    "nneg": (widened(""), widened("nneg"), "meets a negative number"),
    "nnan": (is_nan(""), is_nan("fastmath<nnan>"), "meets a NaN"),
    "ninf": (is_nan(""), is_nan("fastmath<ninf>"), "meets an infinity"),
    "nnan_of_the_source": (is_nan("fastmath<fast>"), is_nan("fastmath<nnan>"), None),
    "llvm_nsw": (sum_of_two(""), of_two(f"llvm.add %x, %y {NSW}"), "llvm.add is marked nsw"),
    "llvm_nsw_of_the_source": (sum_of_two(NSW), of_two(f"llvm.add %x, %y {NSW}"), None),
    "llvm_disjoint": (of_two("arith.ori %x, %y"), of_two("llvm.or disjoint %x, %y"), "share a bit"),
    "llvm_or": (of_two("arith.ori %x, %y"), of_two("llvm.or %x, %y"), None),
    "llvm_assume": (assuming(None), assuming("sgt"), "assumes what is false"),
    "llvm_assume_that_holds": (assuming(None), assuming("sge"), None),
    "nan_converted": (
        through_an_integer("arith.minnumf %floor, %limit"),
        through_an_integer("arith.minnumf %back, %limit"),
        "arith.fptosi",
    ),
    "nan_converted_and_kept": (
        through_an_integer("arith.addf %floor, %bounded"),
        through_an_integer("arith.addf %back, %bounded"),
        None,
    ),
    "shift_passed_on": (SELECTED, guarded_shift("arith.andi %short, %bit"), "shifts by 8 bits or more"),
    "shift_held_back": (SELECTED, SELECTED, None),
    "branch_on_poison": (branch(""), branch(NSW), "uses an undefined value as a condition"),
    "padding_read": (padded(ZERO, 2), padded("ub.poison", 2), "poison reaches result 0"),
    "padding_unread": (padded(ZERO, 1), padded("ub.poison", 1), None),
    "misaligned": (load("%c1"), load("%c1", 16), "16 bytes at byte 4"),
    "aligned": (load("%c4"), load("%c4", 16), None),
    "beyond_malloc": (load("%c0"), load("%c0", 64, allocation=""), "aligned to only 16"),
    "within_malloc": (load("%c0"), load("%c0", 16, allocation=""), None),
    "assumed_falsely": (assumed(1, 4), assumed(1, 64), "memref.assume_alignment claims"),
    "assumed_rightly": (assumed(8, 4), assumed(8, 32), None),
    "overlapping": (load("%c0"), distinct(7), "they overlap"),
    "apart": (load("%c0"), distinct(8), None),
    "view_too_long": (row(4), row(5), "takes indices 0 to 4 of dimension 1"),
    "view_unused": (row(4), row(5, f"%m[%c0, %c0] : {ROWS}"), None),
    "view_shorter": (row(4), row(3), None),
}


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    folder = tmp_path_factory.mktemp("promises")
    for side, name in enumerate(("source", "compiled")):
        text = "\n".join(f"func.func @{entry}{pair[side]}" for entry, pair in PAIRS.items())
        (folder / f"{name}.mlir").write_text(text)
    report = mlirguard.check(folder / "source.mlir", against=folder / "compiled.mlir")
    return {result.entry: result for result in report.results}


@pytest.mark.parametrize("entry", PAIRS)
def test_a_promise_is_broken_only_where_the_source_is_defined(results, entry):
    result, said = results[entry], PAIRS[entry][2]
    if said is None:
        assert result.verdict == "pass", (result.findings, result.reasons)
    else:
        assert [finding.rule for finding in result.findings] == ["broken-promise"], result.reasons
        assert said in result.findings[0].message


CHAIN = "func.func @f" + scalar(
    f"%k = arith.constant 100 : i8\n%p = arith.addi %x, %k {NSW} : i8\n%r = arith.addi %p, %k {NSW} : i8"
)


def test_blame_names_the_pass_that_kept_a_flag():
    (finding,) = mlirguard.check_text(CHAIN, pipeline="cse,canonicalize,convert-to-llvm").findings
    assert (finding.rule, finding.pass_name) == ("broken-promise", "canonicalize")


def test_the_rule_can_be_ignored_and_is_not_static():
    for options in ({"ignore": ["broken-promise"]}, {"static_only": True}):
        assert mlirguard.check_text(CHAIN, pipeline="canonicalize", **options).verdict == "pass"


def test_an_alignment_of_an_argument_is_an_assumption():
    body = f"""%c0 = arith.constant 0 : index
      %unused = arith.constant 1 : index
      %r = memref.load %m[%c0] {{alignment = 64}} : {BUFFER}"""
    report = mlirguard.check_text("func.func @f" + scalar(body, f"%m: {BUFFER}", "f32"), pipeline="cse")
    assert report.verdict == "pass"
    assert any("the caller aligns" in assumption for assumption in report.results[0].assumptions)


@pytest.mark.parametrize(("size", "rules"), [("?", ["broken-promise"]), (5, [])])
def test_a_cast_that_bufferization_folds_away_is_still_a_claim(tmp_path, size, rules):
    def negate(claimed):
        any_, fixed = "tensor<?xf32>", f"tensor<{claimed}xf32>"
        body = f"""%fixed = tensor.cast %x : {any_} to {fixed}
          %any = tensor.cast %fixed : {fixed} to {any_}
          %r = arith.negf %any : {any_}"""
        return "func.func @f" + scalar(body, f"%x: {any_}", any_)

    (tmp_path / "compiled.mlir").write_text(negate(5))
    report = mlirguard.check_text(negate(size), against=tmp_path / "compiled.mlir")
    assert [finding.rule for finding in report.findings] == rules
    assert report.verdict == ("fail" if rules else "pass")
