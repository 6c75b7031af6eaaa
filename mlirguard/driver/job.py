"""A file to check, with its options."""

from __future__ import annotations

import os
import re
from pathlib import Path

from mlirguard.driver.options import Options
from mlirguard.plugins import SHIPPED_DIALECTS
from mlirguard.results import Gap
from mlirguard.support.records import dataclass


@dataclass(frozen=True)
class Job:
    """A file to check. With `content`, `file` is only its name, and nothing is looked for beside it."""

    file: str
    options: Options
    content: bytes | None = None
    # Why it cannot be checked, if that is known beforehand: an error, or a gap.
    refusal: str | Gap | None = None

    @property
    def is_pytorch(self) -> bool:
        return self.content is None and re.search(r"\.py(:\w*)?$", self.file) is not None

    @property
    def path(self) -> str:
        """`file`, without the function that follows a PyTorch model's."""
        return re.sub(r":\w*$", "", self.file) if self.is_pytorch else self.file

    @property
    def python_files(self) -> list[str]:
        """The user's passes and reference."""
        reference = (self.options.reference or "").rpartition(":")[0]
        return [path for path in (*self.options.load, reference) if path and path not in SHIPPED_DIALECTS]

    def own_files(self) -> list[str | None]:
        """The module, its data and the user's code, but not the pipeline's files."""
        options = self.options
        given = [path for path in (options.inputs, options.expect) if isinstance(path, str)]
        code = [*self.python_files, *options.shared_lib, options.runtime_lib]
        return [self.path, options.against, *self.data_beside(), *given, *code]

    def data_beside(self) -> tuple[str | None, str | None]:
        """`NAME.in.npz` and `NAME.out.npz` for `NAME.mlir` or `NAME.*.mlir`, where they exist."""
        if self.content is None and Path(self.file).name:
            stem = Path(self.file)
            while stem.suffix:
                stem = stem.with_suffix("")
                inputs, expected = (_if_present(f"{stem}.{kind}.npz") for kind in ("in", "out"))
                if inputs or expected:
                    return inputs, expected
        return None, None


def _if_present(path: str) -> str | None:
    return path if os.path.isfile(path) else None
