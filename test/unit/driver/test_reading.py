import numpy as np
import pytest
from helpers.product import CHAIN, SCALAR, check, rules, write

import mlirguard
from mlirguard.ir.bindings import to_bytes
from mlirguard.ir.reading.parsing import parse

SAVED = {
    "byte-order mark": CHAIN.encode("utf-8-sig"),
    "CRLF": CHAIN.replace("\n", "\r\n").encode(),
    "PowerShell": CHAIN.replace("\n", "\r\n").encode("utf-16"),
    "UTF-32 without a mark": CHAIN.encode("utf-32-be"),
    "no final newline": CHAIN.rstrip().encode(),
    "non-ASCII": CHAIN.replace("{\n", "{ // Größe ≤ 4\n", 1).replace("@chain", '@"chaîne"').encode(),
    "code page": CHAIN.replace("{\n", "{ // Größe\n", 1).encode("cp1252"),
    "unknown locations": CHAIN.replace(
        "tensor.empty() : tensor<4x6xf32>", "tensor.empty() : tensor<4x6xf32> loc(unknown)"
    ).encode(),
}


def check_file(path, **options):
    return mlirguard.check(path, **options).results


@pytest.mark.parametrize("form", SAVED)
def test_a_file_gives_the_same_result_however_it_was_saved(tmp_path, form):
    path = write(tmp_path, "a folder/my module.mlir", SAVED[form])
    (result,) = check_file(path, pipeline="upstream")
    (finding,) = result.findings
    assert (finding.location.file, finding.location.line, finding.location.column) == (str(path), 2, 12)
    assert finding.message.startswith("%first is freed")
    assert check_file(path)[0].verdict == "pass"


def test_bytecode_is_read(tmp_path):
    assert check_file(write(tmp_path, "m.mlirbc", to_bytes(parse(CHAIN))))[0].verdict == "pass"


def test_a_location_that_the_file_gives_is_used_with_the_name_that_it_has_there():
    text = CHAIN.replace(
        "%first = tensor.empty() : tensor<4x6xf32>",
        '%first = tensor.empty() : tensor<4x6xf32> loc("net.py":7:3)',
    )
    (finding,) = check(text, pipeline="upstream").findings
    assert str(finding.location) == "net.py:7:3"
    assert finding.message.startswith("%first is freed")


@pytest.mark.parametrize("separator", ["// -----", "// -----// IR Dump After CSE (cse) //----- //"])
def test_a_split_file_is_checked_in_parts_that_keep_their_lines(separator):
    results = mlirguard.check_text(
        f"{separator}\n{SCALAR}{separator}\nnonsense\n{separator}\n{CHAIN}", pipeline="upstream"
    ).results
    assert [(r.entry, r.verdict) for r in results] == [("twice", "pass"), (None, "error"), ("chain", "fail")]
    assert results[2].findings[0].location.line == 10


def test_parts_that_need_each_other_are_one_module():
    text = f"!t = i32\n// -----\n{SCALAR.replace('i32', '!t')}"
    assert check(text).verdict == "pass"


def test_entry_picks_one_part_of_a_split_file():
    assert check(f"{SCALAR}// -----\n{CHAIN}", entry="chain").entry == "chain"


def test_entry_does_not_hide_a_part_that_names_it_and_cannot_be_read():
    def verdicts(other):
        report = mlirguard.check_text(f"{SCALAR}// -----\n{other}", entry="twice")
        return [result.verdict for result in report.results]

    assert verdicts("func.func @twice() { nonsense }") == ["pass", "error"]
    assert verdicts("func.func @twice_more() { nonsense }") == ["pass"]
    assert verdicts("func.func private @twice()") == ["pass"]


def test_nested_modules_are_each_checked():
    results = mlirguard.check_text(
        f"module {{\nmodule @a {{\n{SCALAR}}}\nmodule @b {{\n{CHAIN}}}\n}}", pipeline="upstream"
    ).results
    assert [(r.entry, rules(r)) for r in results] == [("twice", []), ("chain", ["lifo-order"])]


def test_entries_are_the_public_functions_that_nothing_calls():
    caller = "func.func @top(%x: i32) -> i32 {\n%y = call @twice(%x) : (i32) -> i32\nreturn %y : i32\n}\n"
    results = mlirguard.check_text(SCALAR + caller + CHAIN).results
    assert [(r.entry, r.verdict) for r in results] == [("top", "pass"), ("chain", "pass")]


def test_a_private_function_is_checked_by_name_or_where_none_is_public():
    private = CHAIN.replace("func.func", "func.func private")
    assert check(private).verdict == "pass"
    assert [result.entry for result in mlirguard.check_text(SCALAR + private).results] == ["twice"]
    assert check(SCALAR + private, entry="chain", pipeline="symbol-dce, default").verdict == "pass"


def bytecode_of_version(version):
    data = bytearray(to_bytes(parse(SCALAR)))
    data[4] = version << 1 | 1
    return bytes(data)


BAD = {
    "empty": (b"", "is empty"),
    "comments": (b"// nothing\n", "nothing but comments"),
    "zeros": (bytes(64), "binary file"),
    "program": (b"\x7fELF\x02\x01\x01\x00" + bytes(range(256)), "binary file"),
    "terminal colours": (SCALAR.replace("func.func", "\x1b[1mfunc.func\x1b[0m").encode(), "colour code"),
    "half a character": (SCALAR.encode("utf-16") + b"x", "not UTF-8"),
    "short bytecode": (lambda: to_bytes(parse(CHAIN))[:200], "cut short"),
    "new bytecode": (lambda: bytecode_of_version(99), "newer MLIR"),
    "foreign dialect": (b"func.func @f() {\nfoo.bar\nreturn\n}", "--opt"),
    "deep": (b"func.func @f() {" + b"scf.execute_region {" * 10_000 + b"}" * 10_001, "--max-nesting"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_file_is_an_error_that_names_its_cause(tmp_path, name):
    content, cause = BAD[name]
    (result,) = check_file(write(tmp_path, "m.mlir", content() if callable(content) else content))
    assert result.verdict == "error"
    assert cause in result.reasons[0]


def test_a_crash_of_the_parser_costs_one_result(tmp_path):
    deep = write(
        tmp_path, "deep.mlir", b"func.func @f() {" + b"scf.execute_region {" * 50_000 + b"}" * 50_001
    )
    results = mlirguard.check(deep, write(tmp_path, "fine.mlir", SCALAR), max_nesting=10**6).results
    assert [result.verdict for result in results] == ["error", "pass"]


def test_a_folder_and_a_large_file_are_refused(tmp_path):
    assert "is a folder" in check_file(tmp_path)[0].reasons[0]
    assert (
        "--max-file-bytes" in check_file(write(tmp_path, "m.mlir", SCALAR), max_file_bytes=10)[0].reasons[0]
    )


@pytest.mark.parametrize(("expected", "verdict"), [(6, "pass"), (7, "fail")])
def test_data_beside_a_module_is_used(tmp_path, expected, verdict):
    np.savez(tmp_path / "m.in.npz", np.int32(3))
    np.savez(tmp_path / "m.out.npz", np.int32(expected))
    (result,) = check_file(write(tmp_path, "m.lowered.mlir", SCALAR))
    assert (result.verdict, result.input_kinds) == (verdict, ["given"])
    assert [finding.pass_name for finding in result.findings] == [None] * (verdict == "fail")
