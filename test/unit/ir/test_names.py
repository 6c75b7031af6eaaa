"""Bytes that are not UTF-8, which mlir-opt accepts in comments, strings and names."""

import json
import re
from xml.etree import ElementTree

import pytest
from helpers.product import check, cli, rules, write

from mlirguard.ir.bindings import as_module, context, ir, to_bytes
from mlirguard.ir.reading.parsing import ParseError, parse
from mlirguard.ir.symbols import symbols
from mlirguard.support.errors import Unsupported
from mlirguard.support.files import decode

NAMED = r"""
memref.global "private" constant @"gr\F6\DFe" : memref<4xf32> = dense<2.0>
func.func private @"caf\E8"(%x: f32) -> f32 {
  %i = arith.constant 1 : index
  %g = memref.get_global @"gr\F6\DFe" : memref<4xf32>
  %v = memref.load %g[%i] : memref<4xf32> loc("r\E9seau.py":9:1)
  %y = arith.mulf %x, %v : f32 loc("n\E9"("r\E9seau.py":10:1))
  return %y : f32
}
func.func @"caf\E9"(%x: f32, %a: memref<4xf32>) -> f32 attributes {note = "\FF", "cl\E9"} {
  %t = arith.constant true
  cf.assert %t, "\E9chec"
  %b = memref.alloc() : memref<4xf32> loc("r\E9seau.py":3:1)
  memref.copy %a, %b : memref<4xf32> to memref<4xf32>
  %y = call @"caf\E8"(%x) : (f32) -> f32
  memref.dealloc %b : memref<4xf32>
  return %y : f32
}
"""
LEAKING = NAMED.replace("memref.dealloc", "// memref.dealloc")


def test_a_stray_byte_changes_no_other_character():
    text = decode(b'// caf\xe9\nmodule attributes {a.b = "\xc3\xa9\xe9"} {}', "m.mlir")
    assert parse(text).operation.attributes["a.b"].value_bytes == b"\xc3\xa9\xe9"


def test_a_name_is_spelt_as_mlir_prints_it_and_leads_back_to_its_bytes():
    assert list(symbols(parse(NAMED))) == [r"gr\F6\DFe", r"caf\E8", r"caf\E9"]
    with context():
        assert ir.StringAttr.get(r"caf\E9").value_bytes == b"caf\xe9"
        assert str(ir.FlatSymbolRefAttr.get(r"caf\E9")) == r'@"caf\E9"'
        assert ir.Attribute.parse(r'@a::@"\E9"::@"é"').value == ["a", r"\E9", "é"]
        assert ir.StringAttr.get(r"C:\E9x").value_bytes == rb"C:\E9x"


@pytest.mark.parametrize("options", [{"pipeline": "none"}, {"pipeline": "inline, cse", "entry": r"caf\E9"}])
def test_such_names_are_checked_like_any(options):
    options = options | {"skip_inputs": ["threshold", "extreme"]}
    result = check(NAMED, **options)
    assert (result.entry, result.verdict) == (r"caf\E9", "pass"), result
    assert rules(check(LEAKING, **options)) == ["leak"]


@pytest.mark.parametrize("form", ["raw", "bytecode"])
def test_every_report_names_them(tmp_path, form):
    raw = LEAKING.encode().replace(rb"\E9", b"\xe9")
    module = write(tmp_path, "m.mlir", raw if form == "raw" else to_bytes(parse(LEAKING)))
    kinds = ("json", "sarif", "junit", "html", "markdown")
    done = cli("check", module, "-p", "none", *(f"--{kind}={tmp_path / kind}" for kind in kinds))
    assert done.returncode == 1
    assert r"r\E9seau.py:3:1" in done.stdout
    reports = {kind: (tmp_path / kind).read_text(encoding="utf-8") for kind in kinds}
    assert json.loads(reports["json"])["results"][0]["entry"] == r"caf\E9"
    ElementTree.fromstring(reports["junit"])
    # SARIF names only files that its reader has.
    assert [kind for kind in kinds if "E9seau.py" not in reports[kind]] == ["sarif"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('func.func private @"caf\\E9"()\n' * 2, "m.mlir:2:1: redefinition of symbol named 'caf\\E9'"),
        ('\nmodule attributes {"a.\\E9", "a.\\E9"} {}', "duplicate key 'a.\\E9'"),
    ],
)
def test_an_error_may_quote_such_a_name(text, message):
    with pytest.raises(ParseError, match=re.escape(message)):
        parse(text, "m.mlir")


def test_data_beside_such_a_name_keeps_its_length():
    module = parse(r'llvm.mlir.global constant @"\E9"("\FF\00") : !llvm.array<2 x i8>')
    assert symbols(module)[r"\E9"].attributes["value"].value_bytes == b"\xff\0"


def test_a_nested_module_keeps_such_an_attribute():
    module = parse(r'module { module attributes {"a.\E9"} {} }')
    nested = module.body.operations[0].operation
    assert r'"a.\E9"' in str(as_module(nested))


def test_an_op_with_such_a_name_is_a_gap():
    assert parse(r'"my.caf\C3\A9"() {a = @"\E9"} : () -> ()').body.operations[0].name == "my.café"
    with pytest.raises(Unsupported, match=r"my.caf\\E9 at m.mlir:1:1 is not UTF-8"):
        parse(r'"my.caf\E9"() : () -> ()', "m.mlir")
