import pytest
from helpers.product import SCALAR, write
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mlirguard.gate import config
from mlirguard.support.errors import InputError

TEXT = """\
version = 1
ignore = ["leak"]  # für alle
[[check]]
modules = ["a/**/*.mlir"]
exclude = ["a/slow.mlir"]
pipelines = ["default", "my.pipeline"]
pool-budget = "1K"
[[check]]
modules = "a/one.mlir"
pool = "none"
static_only = true
"""


@pytest.fixture
def project(tmp_path, monkeypatch):
    for name in ("one", "slow", "b/two"):
        write(tmp_path, f"a/{name}.mlir", SCALAR)
    write(tmp_path, "my.pipeline", "cse")
    monkeypatch.chdir(tmp_path / "a")
    return tmp_path


def summary(loaded):
    return [(c.job.file, c.module, c.label, c.job.options.pipeline, c.pool_budget) for c in loaded.checks]


EXPECTED = [
    ("../a/b/two.mlir", "a/b/two.mlir", "default", "default", 1024),
    ("../a/one.mlir", "a/one.mlir", "default", "default", 1024),
    ("../a/b/two.mlir", "a/b/two.mlir", "my.pipeline", "../my.pipeline", 1024),
    ("../a/one.mlir", "a/one.mlir", "my.pipeline", "../my.pipeline", 1024),
    ("../a/one.mlir", "a/one.mlir", "auto", None, None),
]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_modules_times_pipelines_from_a_folder_below(project, encoding):
    write(project, "mlirguard.toml", TEXT.replace("\n", "\r\n").encode(encoding))
    loaded = config.load(None)
    assert summary(loaded) == EXPECTED
    last = loaded.checks[-1].job.options
    assert (last.pool, last.static_only, last.ignore) == ("none", True, {"leak"})


def test_pyproject_holds_the_same(project):
    write(
        project,
        "pyproject.toml",
        "[tool.mlirguard]\n" + TEXT.replace("[[check]]", "[[tool.mlirguard.check]]"),
    )
    assert summary(config.load(None)) == EXPECTED


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("pipelines", "pipeline", "unknown key 'pipeline'; did you mean 'pipelines'"),
        ("a/**/", "b/**/", r"'b/\*\*/\*.mlir' matches no file"),
        ('"leak"', '"leaks"', "did you mean 'leak'"),
        ("true", '"yes"', "'static_only' must be true or false"),
        ("version = 1", "version = 2", "has version 2"),
        ("my.pipeline", "gone.pipeline", "no such pipeline file"),
        ('"1K"', "", "not valid TOML.*line 7"),
    ],
)
def test_a_slip_is_named(project, old, new, message):
    write(project, "mlirguard.toml", TEXT.replace(old, new))
    with pytest.raises(InputError, match=message):
        config.load(None)


VALUES = [
    '""',
    '"x"',
    '"a/one.mlir"',
    '"\\u0000"',
    "-1",
    "1",
    "2.5",
    "nan",
    "true",
    "[]",
    '["cse"]',
    "[1]",
    "[[]]",
    "{}",
    "{0 = [1, 2]}",
    "{x = 1}",
    "1979-05-27",
]
settings_ = st.dictionaries(st.sampled_from(config._TOP_KEYS), st.sampled_from(VALUES), max_size=3)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(settings_)
def test_any_setting_gives_checks_or_a_clear_error(project, chosen):
    text = "".join(f"{key} = {value}\n" for key, value in {"modules": '"a/one.mlir"', **chosen}.items())
    try:
        assert config.parse(text, "../mlirguard.toml").checks
    except InputError as error:
        assert len(str(error).splitlines()) == 1
