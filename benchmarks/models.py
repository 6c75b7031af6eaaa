"""The f32 models of real size, with their weights as arguments."""

import torch
from torch.nn import functional


class ResNetBlock(torch.nn.Module):
    def forward(self, x, first, second, scales, shifts):
        y = functional.conv2d(x, first, padding=1) * scales[0] + shifts[0]
        y = functional.conv2d(y.relu(), second, padding=1) * scales[1] + shifts[1]
        return (x + y).relu()


class TransformerLayer(torch.nn.Module):
    def forward(self, x, qkv, mix, up, down, gains, biases):
        heads = functional.layer_norm(x, (768,), gains[0], biases[0]) @ qkv
        q, k, v = heads.reshape(128, 3, 12, 64).permute(1, 2, 0, 3)
        attended = (q @ k.transpose(1, 2) / 8).softmax(-1) @ v
        x = x + attended.transpose(0, 1).reshape(128, 768) @ mix
        return x + functional.gelu(functional.layer_norm(x, (768,), gains[1], biases[1]) @ up) @ down


def resnet_block():
    filters = [torch.randn(64, 64, 3, 3) / 24 for _ in range(2)]
    return ResNetBlock(), (
        torch.randn(1, 64, 56, 56),
        *filters,
        torch.rand(2, 64, 1, 1),
        torch.randn(2, 64, 1, 1),
    )


def transformer_layer():
    shapes = ((768, 2304), (768, 768), (768, 3072), (3072, 768))
    weights = [torch.randn(shape) / shape[0] ** 0.5 for shape in shapes]
    return TransformerLayer(), (torch.randn(128, 768), *weights, torch.rand(2, 768), torch.randn(2, 768))


MODELS = {"ResNet block": resnet_block, "transformer layer": transformer_layer}


def to_linalg(model, args):
    from torch_mlir import fx

    return str(fx.export_and_import(model, *args, output_type="linalg-on-tensors", func_name="model"))
