"""A fault of the front end: torch-mlir lowers nn.Linear wrongly when two sizes of its input are dynamic."""

import torch


class Project(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.linear = torch.nn.Linear(8, 4)

    def forward(self, tokens):
        return self.linear(tokens)


def static_sizes():
    torch.manual_seed(0)
    return Project().eval(), (torch.randn(3, 5, 8),)


def two_dynamic_sizes():
    sizes = {"tokens": {0: torch.export.Dim("batch"), 1: torch.export.Dim("length")}}
    return *static_sizes(), sizes
