from __future__ import annotations

import click

from mlirguard import plugins


@click.command(short_help="List the ops that the reference interprets.")
@click.option("--load", metavar="FILE.py", multiple=True, help="A Python file that defines more.")
def ops(load: tuple[str, ...]) -> None:
    """List the ops that the NumPy reference interprets, one a line."""
    from mlirguard.reference import covered_ops

    for path in load:
        plugins.load_file(path)
    click.echo("\n".join(sorted(covered_ops())))
