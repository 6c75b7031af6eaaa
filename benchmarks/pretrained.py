"""Five pretrained models, each as a factory for `mlirguard check benchmarks/pretrained.py:NAME`."""

import torch
import transformers

TOKENS = 16


def _tokens():
    return (torch.randint(1000, 20000, (1, TOKENS), generator=torch.Generator().manual_seed(0)),)


def _noise(*shape):
    return (torch.randn(shape, generator=torch.Generator().manual_seed(0)),)


def minilm():
    return transformers.AutoModel.from_pretrained("sentence-transformers/all-MiniLM-L6-v2"), _tokens()


def distilgpt2():
    return transformers.AutoModelForCausalLM.from_pretrained("distilbert/distilgpt2"), _tokens()


def resnet50():
    model = transformers.AutoModelForImageClassification.from_pretrained("microsoft/resnet-50")
    return model, _noise(1, 3, 224, 224)


def whisper():
    return transformers.WhisperModel.from_pretrained("openai/whisper-tiny").encoder, _noise(1, 80, 3000)


def smollm2():
    name = "HuggingFaceTB/SmolLM2-135M-Instruct"
    return transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16), _tokens()


FACTORIES = (minilm, distilgpt2, resnet50, whisper, smollm2)
