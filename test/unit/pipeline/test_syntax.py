import pytest
from helpers.product import write
from hypothesis import given
from hypothesis import strategies as st

from mlirguard.pipeline import loading
from mlirguard.pipeline.syntax import Element, parse
from mlirguard.support.errors import InputError


def texts(elements):
    return [element.text for element in elements]


@pytest.mark.parametrize(
    "written",
    [
        "builtin.module(cse,func.func(a{x=1 y=2},b))",
        "cse, func.func(a{x=1 y=2}), func.func(b),",
        "# first\ncse  // why\nfunc.func(\n  a{x=1\n    y=2}\n  b\n)\n",
        "--pass-pipeline='builtin.module(cse,func.func(a{x=1 y=2},b))' --mlir-timing",
        "-pass-pipeline \\\n 'any(cse,func.func(a{x=1 y=2},b))'",
    ],
)
def test_every_spelling_gives_the_same_elements(written):
    assert texts(parse(written)) == ["cse", "func.func(a{x=1 y=2})", "func.func(b)"]


@pytest.mark.parametrize(
    "flag",
    [
        "--verify-roundtrip",
        "-verify-diagnostics=only-expected",
        "--emit-bytecode --emit-bytecode-version 1",
        "--dump-pass-pipeline",
        "--mlir-print-ir-after cse",
        "--mlir-print-ir-after-all",
        "--mlir-print-elementsattrs-with-hex-if-larger -1",
        "--debug-only=dialect-conversion",
        "-o -",
    ],
)
def test_a_flag_that_names_no_pass_is_passed_over(flag):
    assert texts(parse(f"-a {flag} -b")) == ["a", "b"]


@pytest.mark.parametrize("name", ["debug-strip", "mlir-to-mine", "verify-layouts", "emit-c"])
def test_a_pass_that_is_named_like_such_a_flag_is_kept(name):
    assert texts(parse(f"--{name}")) == [name]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [("--mlir-print-ir-after -cse", "needs a value"), ("--load-pass-plugin=a.so", "--opt-arg")],
)
def test_a_flag_that_cannot_be_passed_over_is_refused(flags, cause):
    with pytest.raises(InputError, match=cause):
        parse(flags)


def test_flags_keep_their_options():
    assert parse('-cse --tile="size=2 full" --split-input-file') == [
        Element("cse", from_flag=True),
        Element("tile", "size=2 full", from_flag=True),
    ]


def test_options_may_hold_anything_in_quotes_or_braces():
    (element,) = parse('a{inner={b{c=1},d} url="x//y #z" path=/p//q flag}')
    assert element.option_values() == {"inner": "b{c=1},d", "url": "x//y #z", "path": "/p//q", "flag": "true"}


@pytest.mark.parametrize(
    ("written", "cause"),
    [
        ("f(a", "never closed"),
        ("a{x=1", "never closed"),
        ("a b", "expected ','"),
        ("a)", "expected the name"),
        ("--a x=1", "not a flag"),
        ("--a='", "quotation"),
    ],
)
def test_a_slip_is_named(written, cause):
    with pytest.raises(InputError, match=cause):
        parse(written)


@given(
    st.lists(
        st.sampled_from([*"(){},\"' \n\\#=-", "//", "cse", "func.func", "--", "pass-pipeline=", "é"])
    ).map("".join)
)
def test_any_text_is_refused_or_survives_printing(text):
    try:
        elements = parse(text)
    except InputError as error:
        assert str(error).startswith("cannot parse the pipeline")
    else:
        assert all(element.name and "(" not in element.name for element in elements)


names = st.from_regex(r"[a-z][a-z-]{0,6}", fullmatch=True).filter(lambda name: name != "any")
elements = st.builds(
    Element, names, st.sampled_from(["", "a=1", 'p="x,(y" q={r{s}}']), st.lists(names, max_size=2).map(tuple)
)


@given(st.lists(elements))
def test_printed_elements_parse_to_themselves(written):
    assert parse(f"builtin.module({','.join(texts(written))})") == written


def test_named_pipelines_expand_wherever_they_stand():
    assert texts(loading.load("cse, upstream").elements) == [
        "cse",
        *texts(loading.load("default").elements)[:-1],
    ]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding):
    path = write(tmp_path, "my passes.txt", "# é\r\ncse,\r\ncanonicalize".encode(encoding))
    assert texts(loading.load(str(path)).elements) == ["cse", "canonicalize"]


def test_a_crash_reproducer_gives_its_pipeline(tmp_path):
    resources = 'external_resources: {mlir_reproducer: {pipeline: "builtin.module(cse, a{b=\\22c\\22})", verify_each: true}}'
    path = write(tmp_path, "crash.mlir", f"module {{}}\n{{-# {resources} #-}}\n")
    assert texts(loading.load(str(path)).elements) == ["cse", 'a{b="c"}']


def test_a_missing_file_is_not_taken_for_a_pass():
    with pytest.raises(InputError, match="no such pipeline file"):
        loading.load("passes/mine.pipeline")


def test_a_folder_does_not_hide_the_pass_of_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "cse").mkdir()
    assert texts(loading.load("cse").elements) == ["cse"]
    with pytest.raises(InputError, match="is a folder"):
        loading.load("./cse")
