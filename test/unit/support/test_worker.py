import pytest

from mlirguard.support import worker
from mlirguard.support.errors import Unsupported


@pytest.mark.parametrize(("error", "is_transient"), [(MemoryError(), True), (Unsupported("no"), False)])
def test_a_child_that_ran_out_of_memory_may_do_better_next_time(error, is_transient):
    def work():
        raise error

    with pytest.raises(Unsupported) as raised:
        worker.run(work)
    assert raised.value.gap.transient == is_transient
