"""A model's weights reach the check from the child that traces it, and eager widens them a layer at a time."""

import numpy as np
from helpers.product import cli_json

MODEL = """
import numpy as np, torch

class Model(torch.nn.Module):
    def __init__(self):
        super().__init__()
        odd = np.zeros(4 * 16 + 1, np.uint8)[1:].view(np.float32)
        odd[:] = np.arange(16)
        self.unaligned = torch.nn.Parameter(torch.from_numpy(odd).reshape(4, 4))
        self.transposed = torch.nn.Parameter(torch.randn(4, 4).t())
        self.tied = self.transposed
        self.register_buffer("scale", torch.rand(4))
        self.plain = torch.randn(4)

    def forward(self, x):
        return (x @ self.unaligned @ self.transposed + x @ self.tied) * self.scale + self.plain

def make():
    torch.manual_seed(0)
    return Model(), (torch.randn(3, 4),)
"""


def test_every_kind_of_weight_agrees_with_eager(torch, tmp_path):
    (tmp_path / "model.py").write_text(MODEL)
    (result,) = cli_json("check", "model.py:make", cwd=tmp_path)["results"]
    assert result["verdict"] == "pass"


def test_widening_late_gives_what_a_wide_model_does_and_leaves_the_model_alone(torch):
    from mlirguard.frontends.pytorch.eager import Eager
    from mlirguard.frontends.pytorch.values import Call

    torch.manual_seed(0)
    model, x = torch.nn.Linear(300, 300), torch.randn(1, 300)
    model.register_forward_hook(lambda _model, _inputs, output: (output,))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        eager = Eager(model, Call((x,), {}), [])
        measured = eager.measured(eager.run())
        wider = measured.wider(0)
    finally:
        torch.set_num_threads(threads)
    assert type(model) is torch.nn.Linear and model.weight.dtype == torch.float32
    np.testing.assert_allclose(wider, model.double()(x.double())[0].detach().numpy(), rtol=1e-10)
    assert 0 < measured.error(0) < 1e-5
