"""The command line: each command parses, calls and prints."""

from __future__ import annotations

import atexit
import contextlib
import functools
import importlib
import os
import signal
import sys
from pathlib import Path
from types import FrameType
from typing import NoReturn

import click

from mlirguard._version import __version__
from mlirguard.cli import help_sections, streams
from mlirguard.results import Verdict
from mlirguard.support import importing
from mlirguard.support.errors import InputError, Unsupported
from mlirguard.support.wording import inert

# Each is the function of that name in the module of that name, which loads only when it is needed.
_COMMANDS = ("check", "replay", "gate", "init", "merge", "explain", "reduce", "hunt", "opt", "run", "ops")


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _COMMANDS:
            return None
        with importing.quickly():
            command: click.Command = getattr(importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name)
        command.format_options = functools.partial(help_sections.format_options, command)  # type: ignore[method-assign]
        return command


def _print_cmake_dir(context: click.Context, _: click.Parameter, wanted: bool) -> None:
    if wanted:
        package = Path(__file__).parent.parent
        # An editable install has it beside the package.
        click.echo(package / "cmake" if (package / "cmake").is_dir() else package.parent / "cmake")
        context.exit()


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100}
)
@click.version_option(__version__, prog_name="mlirguard", message="%(prog)s %(version)s")
@click.option(
    "--cmake-dir",
    is_flag=True,
    is_eager=True,
    expose_value=False,
    callback=_print_cmake_dir,
    help="Show the folder for find_package(MLIRGuard) and exit.",
)
def mlirguard() -> None:
    """Verify an MLIR pass pipeline: the order of frees, buffer safety, layouts and results.

    Exit status: 0 pass, 1 fail, 2 bad input or usage, 3 unknown (something could not be checked).
    """


def main() -> NoReturn:
    # Workers run side by side already, and BLAS threads that spin only cost CPU time.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:
            signal.signal(number, _unwind)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    streams.outlive_readers()
    # Registered first, so it runs after the exit handlers of whatever the command loads.
    statuses: list[int] = []
    atexit.register(_skip_teardown, statuses)
    statuses.append(_status())
    sys.exit(statuses[0])


def _skip_teardown(statuses: list[int]) -> None:
    """Freeing every module, object by object, is a tenth of a small check."""
    if statuses:
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError):
                stream.flush()
        os._exit(statuses[0])


def _status() -> int:
    try:
        return int(mlirguard.main(prog_name="mlirguard", standalone_mode=False) or 0)
    except click.ClickException as error:
        error.show()
        return Verdict.ERROR.exit_status
    except (InputError, OSError) as error:
        click.echo(inert(f"error: {error}"), err=True)
        return Verdict.ERROR.exit_status
    except Unsupported as gap:
        click.echo(inert(f"unknown: {gap}"), err=True)
        return Verdict.UNKNOWN.exit_status
    except (MemoryError, ImportError) as error:
        from mlirguard.driver.machine import memory_caps

        click.echo(f"unknown: mlirguard cannot run here: {error!r}{memory_caps()}", err=True)
        return Verdict.UNKNOWN.exit_status
    except (click.Abort, KeyboardInterrupt):
        click.echo("interrupted", err=True)
        return 128 + signal.SIGINT


def _unwind(number: int, _: FrameType | None) -> None:
    """Leave by an exception, so that workers are ended and drafts removed."""
    sys.exit(128 + number)
