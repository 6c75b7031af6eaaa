"""The meaning of `my.swish`, for `--load`, and of the whole function, for `--reference`."""

import numpy as np

import mlirguard


@mlirguard.evaluates("my.swish")
def swish(op, x):
    return x / (1 + np.exp(-op.attribute("beta") * x))


def whole(x):
    return x / (1 + np.exp(-1.5 * x))
