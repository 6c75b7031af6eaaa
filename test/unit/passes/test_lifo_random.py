"""The repair on seeded random programs, as several stock pipelines leave them."""

import numpy as np
import pytest
from helpers.passes import BUFFERIZE, UPSTREAM, assert_repairs, module_of
from helpers.tensor_programs import random_program

PIPELINES = {
    "upstream": UPSTREAM,
    "strided": UPSTREAM.replace("identity-layout-map", "fully-dynamic-layout-map"),
    "unlowered": f"{BUFFERIZE},ownership-based-buffer-deallocation",
    "ownership across calls": f"{BUFFERIZE},buffer-deallocation-pipeline{{private-function-dynamic-ownership}}",
}


def calls(seed, rows):
    rng = np.random.default_rng(seed)
    scalars = [[*map(bool, rng.integers(2, size=2)), *map(int, rng.integers(4, size=2))] for _ in range(12)]
    return [[*each, *(rng.normal(size=(rows, 4)).astype(np.float32) for _ in range(2))] for each in scalars]


@pytest.mark.parametrize("seed", range(24))
def test_stock_output_is_wholly_pooled_with_the_same_results(seed):
    dynamic, pipeline = seed % 3 == 2, list(PIPELINES.values())[seed % len(PIPELINES)]
    module = module_of(random_program(seed, dynamic, size=3), pipeline)
    assert_repairs(module, calls(seed, 6 if dynamic else 4))
    assert "dynamic-ownership" in pipeline or "dealloc_helper" not in str(module)
