"""What single ops give on the sure path. Importing a module enters its rules."""

from mlirguard.bounds.dialects import arith, gpu, memref  # noqa: F401
