"""Five pretrained models, each as a factory for `mlirguard check benchmarks/pretrained.py:NAME`."""

import os
import sys

import torch
import transformers

TOKENS = 16


def _tokens():
    return (torch.randint(1000, 20000, (1, TOKENS), generator=torch.Generator().manual_seed(0)),)


def _noise(*shape):
    return (torch.randn(shape, generator=torch.Generator().manual_seed(0)),)


def _causal(name, **options):
    """With no cache, which the rival cannot export, so that both contenders get the same graph."""
    return transformers.AutoModelForCausalLM.from_pretrained(name, use_cache=False, **options), _tokens()


def minilm():
    return transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2"), _tokens()


def distilgpt2():
    return _causal("distilbert/distilgpt2")


def resnet50():
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return model, _noise(1, 3, 224, 224)


def whisper():
    return transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder, _noise(1, 80, 3000)


def smollm2():
    return _causal("HuggingFaceTB/SmolLM2-135M-Instruct", dtype=torch.bfloat16)


def export(name, path):
    """As a user of torch-mlir would, for another compiler."""
    from torch_mlir import fx

    model, args = globals()[name]()
    for module in model.modules():
        module._non_persistent_buffers_set.clear()
    with torch.no_grad(), open(path, "wb") as file:
        module = fx.export_and_import(model, *args, output_type="linalg-on-tensors")
        module.operation.print(file=file, binary=True)


def load(name):
    """An idle process with the model loaded. Prints the bytes of the weights, once all are in memory."""
    from torch_mlir import ir

    ir.Context()
    model, _ = globals()[name]()
    tensors = [*model.parameters(), *model.buffers()]
    with torch.no_grad():
        for tensor in tensors:
            tensor.sum()
    print(sum(tensor.nbytes for tensor in tensors))


def check_twice():
    """Prints the CPU seconds of two checks of a tiny model."""
    import mlirguard

    for _ in range(2):
        before = sum(os.times()[:4])
        mlirguard.assert_passes(mlirguard.check_torch(torch.nn.Linear(8, 4), [torch.ones(2, 8)]))
        print(sum(os.times()[:4]) - before)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
