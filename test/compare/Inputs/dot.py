"""What examples/comparison/dot.mlir means, with no care for how it rounds."""

import numpy as np


def dot(a, x):
    return a.astype(np.float32) @ x.astype(np.float32)
