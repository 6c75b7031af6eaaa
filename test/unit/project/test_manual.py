"""Runs what the README and docs/ show."""

import importlib.util
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers.product import EXAMPLES, ROOT

import mlirguard
from mlirguard.cli import _COMMANDS
from mlirguard.cli import mlirguard as program
from mlirguard.gate import config

PAGES = {path.name: path for path in (ROOT / "README.md", *sorted(ROOT.glob("docs/*.md")))}


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", PAGES[page].read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return [page for page in PAGES if blocks(page, language)]


def run(command, folder):
    environment = {**os.environ, "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    environment["COLUMNS"] = "100"
    return subprocess.run(
        ["sh", "-c", command],
        cwd=folder,
        env=environment,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )


def shows(output, shown):
    """The lines in order; `...` stands for any text."""
    pieces = [" ".join(piece.split()) for line in shown.splitlines() for piece in line.split("...")]
    return re.search(".*?".join(map(re.escape, filter(None, pieces))), " ".join(output.split()))


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(EXAMPLES, tmp_path / "examples")
    return tmp_path


def skip_without_torch():
    if importlib.util.find_spec("torch") is None:
        pytest.skip("PyTorch is not installed")


@pytest.mark.parametrize("page", pages_with("console"))
def test_commands_print_what_the_page_shows(page, folder):
    for block in blocks(page, "console"):
        for command, shown in re.findall(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", block, re.MULTILINE):
            if missing := [tool for tool in re.findall(r"mlir-opt-\d+", command) if not shutil.which(tool)]:
                pytest.skip(f"needs {missing[0]}")
            if re.search(r"examples/torch/\w+\.py:", command):
                skip_without_torch()
            done = run(command, folder)
            assert shows(done.stdout, shown) if shown.strip() else done.returncode == 0, (
                f"{command}\n{done.stdout}"
            )


def programs(page):
    """A block that imports nothing is an excerpt."""
    return [block for block in blocks(page, "python") if block.startswith("import")]


@pytest.mark.parametrize("page", [page for page in PAGES if programs(page)])
def test_python_runs(page, folder):
    for number, block in enumerate(programs(page)):
        if "import torch\n" in block:
            skip_without_torch()
        (folder / f"block{number}.py").write_text(block)
        done = run(f"python block{number}.py", folder)
        assert done.returncode == 0, done.stdout


@pytest.mark.parametrize("page", pages_with("toml"))
def test_configurations_load(page, folder):
    for block in blocks(page, "toml"):
        assert config.parse(block, str(folder / "mlirguard.toml")).checks


def test_ci_runs_the_readmes_commands():
    commands = [line for block in blocks("README.md", "sh") for line in block.splitlines()]
    assert len(commands) == 2
    assert all(command in (ROOT / ".ci" / "run").read_text() for command in commands)


def anchors(path):
    headings = re.findall(r"^#+ (.*)", path.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[page].read_text(), flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\((?!http)([^)#\s]*)#?([^)\s]*)\)", prose):
        target = PAGES[page].parent / file if file else PAGES[page]
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_the_readme_lists_every_page():
    assert {page for page in PAGES if f"docs/{page}" not in PAGES["README.md"].read_text()} == {"README.md"}


def test_every_flag_rule_and_public_name_is_in_the_manual():
    manual = "".join(path.read_text() for path in PAGES.values())
    flags = {
        max(option.opts, key=len)
        for name in _COMMANDS
        for option in program.get_command(None, name).params
        if option.opts[0][0] == "-"
    }
    assert sorted(word for word in (*flags, *mlirguard.Rule) if word not in manual) == []
    assert [
        name
        for name in mlirguard.__all__
        if name not in PAGES["interface.md"].read_text() or not getattr(mlirguard, name)
    ] == []


def rows(page):
    """The cells of each row of each table."""
    lines = [line for line in PAGES[page].read_text().splitlines() if line.startswith("| ")]
    return [[cell.strip() for cell in line.strip("|").split("|")] for line in lines]


def quoted(text):
    return set(re.findall(r"`([^`\n]+)`", text))


@pytest.mark.parametrize("command", _COMMANDS)
def test_the_interface_lists_just_the_flags_of_each_command(command):
    table = rows("interface.md")
    (_, groups, others), *_ = (row for row in table if row[0] == f"`{command}`")
    listed = quoted(others).union(
        *(quoted(row[1]) for row in table if row[0] and row[0] in groups.split(", "))
    )
    options = program.get_command(None, command).params
    assert listed == {
        word for each in options for word in each.opts + each.secondary_opts if word[:2] == "--"
    }


def test_the_architecture_has_the_enforced_layers_and_every_folder():
    contract = re.search(
        r"^layers = \[(.*?)\]", (ROOT / "pyproject.toml").read_text(), re.MULTILINE | re.DOTALL
    )
    layers = [set(layer.split(" | ")) for layer in re.findall(r'"(.*)"', contract[1])]
    firsts = [row[0] for row in rows("architecture.md")]
    start = firsts.index("In `mlirguard/`") + 1
    assert list(map(quoted, firsts[start : start + len(layers)])) == layers

    named = {part for word in quoted(PAGES["architecture.md"].read_text()) for part in word.split("/")}
    folders = {path.parent.name for top in ("mlirguard", "passes") for path in (ROOT / top).rglob("*.py")}
    assert folders - named == set()
