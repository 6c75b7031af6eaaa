from __future__ import annotations

import os
from pathlib import Path

import click

from mlirguard.support import files
from mlirguard.support.errors import InputError


@click.command(short_help="Write a configuration for the gate.")
@click.argument("globs", nargs=-1, metavar="[GLOB]...")
@click.option("--pipeline", "-p", metavar="P", multiple=True, help="A pipeline to check the modules under.")
@click.option("--opt", metavar="TOOL", help="The mlir-opt-like program that runs the pipelines.")
@click.option("--replay", is_flag=True, help="The files are lit tests; their RUN lines give the pipelines.")
def init(globs: tuple[str, ...], pipeline: tuple[str, ...], opt: str | None, replay: bool) -> None:
    """Write mlirguard.toml here, for the modules that the GLOBs match, or else for all below this folder.

    A folder stands for the .mlir files below it.
    """
    from mlirguard.gate import config, starter
    from mlirguard.support.wording import counted

    if os.path.lexists(config.FILE_NAME):
        raise InputError(f"{config.FILE_NAME} exists already, and will not be overwritten")
    if replay and pipeline:
        raise InputError("--replay takes its passes from the RUN lines, so it allows no --pipeline")
    patterns = [starter.all_below(each) if os.path.isdir(each) else each for each in globs]
    patterns = patterns or starter.find_globs(Path())
    if not patterns:
        raise InputError(
            "there is no .mlir file below this folder; run `mlirguard init` where the modules are"
        )
    text = (
        starter.for_lit_tests(patterns, opt) if replay else starter.for_modules(patterns, list(pipeline), opt)
    )
    checks = config.parse(text, config.FILE_NAME).checks
    files.write_whole(config.FILE_NAME, text)
    click.echo(f"wrote {config.FILE_NAME}, with {counted(len(checks), 'check')}; next, run `mlirguard gate`")
