"""Three models whose compiled forms corrupted memory or lied in public PyTorch bug reports.

Check one with `mlirguard check examples/torch/reports.py:finite_columns`. faulty_passes.py holds
a pass for each that brings its fault back.
"""

import torch


class NormSumConv(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.norm = torch.nn.GroupNorm(2, 6)
        self.conv = torch.nn.Conv1d(6, 4, kernel_size=3)

    def forward(self, x):
        rows = self.norm(x).sum(dim=-1)
        return self.conv(rows)


class FiniteColumns(torch.nn.Module):
    def forward(self, table):
        return torch.isfinite(table[:, 4:50])


class MultiplyAndSum(torch.nn.Module):
    def forward(self, matrices, vectors):
        return (matrices * vectors[:, None, :]).sum(dim=2)


def norm_sum_conv():
    torch.manual_seed(0)
    return NormSumConv().eval(), (torch.randn(2, 6, 14, 12),)


def finite_columns():
    torch.manual_seed(0)
    table = torch.randn(64, 464)
    table[3, 7], table[20, 49], table[63, 4] = torch.inf, torch.nan, -torch.inf
    return FiniteColumns(), (table,)


def multiply_and_sum():
    torch.manual_seed(0)
    # The strides are [12, 1, 3].
    return MultiplyAndSum(), (torch.randn(1, 4, 3).transpose(1, 2), torch.randn(1, 4))
