import os
import py_compile
from pathlib import Path

import pytest
from helpers.product import SCALAR, needs, write

from mlirguard.gate import merging
from mlirguard.support.errors import InputError

PASS = """\
import os, pathlib, subprocess
import mlirguard

@mlirguard.python_pass("mine")
def mine(module, run):
    {}
"""
LIBRARY = """\
module attributes {transform.with_named_sequence} {
  transform.named_sequence @__transform_main(%root: !transform.any_op {transform.readonly}) {
    transform.yield
  }
}
"""
SCHEDULED = "transform-preload-library{transform-library-paths=library.txt},transform-interpreter"


def configure(settings="", folder="."):
    write(folder, "m.mlir", SCALAR)
    write(folder, "mlirguard.toml", f'modules = "m.mlir"\nstatic-only = true\n{settings}\n')


def with_pass(body):
    write(".", "mine.py", PASS.format(body))
    configure('load = "mine.py"\npipelines = "mine"')


def state(gate, *flags):
    (result,) = gate(*flags)["results"]
    return "cached" if result["gate"]["cached"] else result["verdict"]


@pytest.mark.parametrize(
    ("body", "changed"),
    [
        ("import tables; assert tables.OK", "tables/__init__.py"),
        ("assert '1' in open('data.txt').read()", "data.txt"),
        ("assert '1' in pathlib.Path('link.txt').read_text()", "data.txt"),
        ("assert not os.path.exists('marker')", "marker"),
        ("assert 'more.txt' not in os.listdir('tables')", "tables/more.txt"),
    ],
)
def test_what_a_pass_reads_as_it_runs_counts_and_nothing_else(gate, body, changed):
    with_pass(body)
    for name in ("tables/__init__.py", "data.txt"):
        write(".", name, "OK = 1")
    Path("link.txt").symlink_to("data.txt")
    assert state(gate) == "pass"
    write(".", "unrelated.txt", "")
    assert state(gate) == "cached"
    write(".", changed, "OK = 0")
    assert state(gate) == "fail"


def test_a_variable_that_a_pass_reads_counts(gate, monkeypatch):
    with_pass("assert not os.getenv('BREAK_IT')")
    assert (state(gate), state(gate)) == ("pass", "cached")
    monkeypatch.setenv("BREAK_IT", "1")
    assert state(gate) == "fail"


@pytest.mark.parametrize("body", ["subprocess.run(['true'])", "open('count', 'a').write('x')"])
def test_what_cannot_be_followed_is_not_cached(gate, body):
    with_pass(body)
    assert (state(gate), state(gate)) == ("pass", "pass")


def test_stale_bytecode_is_not_what_gets_checked(gate):
    with_pass("import helper; assert helper.OK")
    os.utime(write(".", "helper.py", "OK = 1"), (0, 0))
    py_compile.compile("helper.py", invalidation_mode=py_compile.PycInvalidationMode.TIMESTAMP)
    assert state(gate) == "pass"
    os.utime(write(".", "helper.py", "OK = 0"), (0, 0))
    assert state(gate) == "fail"


def test_a_library_that_a_reproducer_names_counts(gate):
    configure()
    resources = f'external_resources: {{ mlir_reproducer: {{ pipeline: "builtin.module({SCHEDULED})" }} }}'
    write(".", "m.mlir", f"{SCALAR}{{-# {resources} #-}}\n")
    write(".", "library.txt", LIBRARY)
    assert (state(gate), state(gate)) == ("pass", "cached")
    write(".", "library.txt", LIBRARY.replace("__transform_main", "renamed"))
    assert state(gate) == "fail"


@needs("mlir-opt-22")
def test_a_tool_is_cached_and_a_script_behind_an_interpreter_is_not(gate):
    configure('opt = "mlir-opt-22"\npipelines = "cse"')
    assert (state(gate), state(gate)) == ("pass", "cached")
    write(".", "tool.sh", "cat")
    configure('opt = "sh"\nopt-arg = "tool.sh"\npipelines = "cse"')
    assert (state(gate), state(gate)) == ("pass", "pass")


def test_paths_in_a_pipeline_start_at_the_configuration(gate):
    write("project", "mine.py", PASS.format("open(run.options['table']).close()"))
    write("project", "library.txt", LIBRARY)
    configure(f'load = "mine.py"\npipelines = "mine{{table=library.txt}},{SCHEDULED}"', "project")
    write(".", "library.txt", "not this one")
    assert state(gate, "-c", "project/mlirguard.toml") == "pass"


@pytest.mark.parametrize(
    ("name", "text"),
    [
        (None, ""),
        ("m.mlir", SCALAR.replace("addi", "muli")),
        ("tables/__init__.py", "OK = 0"),
        ("mlirguard.toml", 'modules = "m.mlir"\nstatic-only = true\nload = "mine.py"\nignore = "leak"'),
        ("mlirguard-baseline.json", '{"version": 2, "results": []}'),
    ],
)
def test_shards_merge_from_any_checkout_but_not_from_other_contents(gate, name, text):
    for index, checkout in enumerate(("one", "two/deeper"), 1):
        configure('load = "mine.py"', checkout)
        write(checkout, "mine.py", "import tables")
        write(checkout, "tables/__init__.py", "OK = 1")
        if name and index == 2:
            write(checkout, name, text)
        gate("-c", f"{checkout}/mlirguard.toml", "--shard", f"{index}/2", "--json", f"{index}.json")
    if name is None:
        assert merging.merge(["1.json", "2.json"]).verdict == "pass"
    else:
        with pytest.raises(InputError, match="another gate"):
            merging.merge(["1.json", "2.json"])
