"""Which files travel with a check: first those that its options name, then those that it missed."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import replace

from mlirguard._version import __version__
from mlirguard.driver.job import Job
from mlirguard.gate import dependencies, reads
from mlirguard.gate.remote import Parcel
from mlirguard.support.tracing import Way

_INSTALLED = re.compile(r"^/(usr|lib\w*|s?bin|etc)(/|$)|/(site|dist)-packages(/|$)")


def first_parcel(job: Job) -> Parcel:
    tool = shutil.which(job.options.opt) if job.options.opt else None
    named = [path for path in dependencies.files_of(job) if not reads.is_given(path)]
    code = [library for path in named for library in reads.linked_to(path)]
    # The C library may differ from machine to machine; the compiler may not.
    compiler = [path for path in named + code if re.search("mlir|llvm", os.path.basename(path), re.I)]
    installed = {path: reads.digest(path) for path in compiler if _is_installed(path)}
    if tool and not _is_installed(tool):
        job = replace(job, options=replace(job.options, opt=os.path.join(os.curdir, tool)))
    elif tool and dependencies.is_traceable(job):
        installed[tool] = reads.digest(tool)
    own = [path for path in named if path != tool or not _is_installed(path)]
    sent = own + [path for path in code if not _is_installed(path)] + dependencies.code_near(job)
    parcel = _with(Parcel(dependencies.traced(job), __version__, os.getcwd(), {}, installed, {}, ()), sent)
    return completed(parcel, [(Way.MODULES, folder) for folder in dependencies.script_folders(job)])


def differing(manifest: reads.Manifest) -> list[tuple[Way, str]]:
    """What the check saw on the other machine, and would not have seen here."""
    return [
        (way, name)
        for (way, name), there in manifest.items()
        # A link is compared by what it leads to, since it is remade there.
        if reads.fingerprint(way, name).split()[0] != there.split()[0]
    ]


def of_the_user(read: Iterable[tuple[Way, str]]) -> list[tuple[Way, str]]:
    """Without what belongs to a machine."""
    return [(way, name) for way, name in read if way is not Way.VARIABLE and not _is_installed(name)]


def completed(parcel: Parcel, missed: Iterable[tuple[Way, str]]) -> Parcel:
    paths = []
    for way, name in of_the_user(missed):
        paths.append(name)
        if way is not Way.FILE and os.path.isdir(name):
            names = reads.importable_in(name) if way is Way.MODULES else os.listdir(name)
            paths += [os.path.join(name, each) for each in names]
    return _with(parcel, paths + [os.path.join(path, "__init__.py") for path in paths])


def _with(parcel: Parcel, paths: list[str]) -> Parcel:
    links = {path: os.path.realpath(path) for path in paths if os.path.islink(path) and os.path.isfile(path)}
    files = {links.get(path, path): reads.digest(path) for path in paths if os.path.isfile(path)}
    folders = tuple(dict.fromkeys([*parcel.folders, *filter(os.path.isdir, paths)]))
    return replace(parcel, files=parcel.files | files, links=parcel.links | links, folders=folders)


def _is_installed(path: str) -> bool:
    whole = os.path.abspath(path)
    return bool(_INSTALLED.search(whole)) and not (whole + "/").startswith(os.getcwd().rstrip("/") + "/")
