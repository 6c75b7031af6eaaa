"""Pretrained models: mlirguard's whole check, beside exporting them and compiling them with IREE."""

import json
import statistics
import sys
from pathlib import Path

import rivals
from measuring import MLIRGUARD, medians, output_of, peak_bytes, row

FACTORIES = Path(__file__).with_name("pretrained.py")
# The input for IREE, and the largest share of its time that the check may take.
MODELS = {
    "minilm": ("1x16xi64=1000", 0.5),
    "distilgpt2": ("1x16xi64=1000", 0.5),
    "resnet50": ("1x3x224x224xf32=0.5", 0.5),
    "whisper": ("1x80x3000xf32=0.5", 1),
    "smollm2": ("1x16xi64=1000", 0.5),
}


def whole_models(folder, given):
    script = [sys.executable, FACTORIES]
    for name in given.models:
        argument, target = MODELS[name]
        check, text = [MLIRGUARD, "check", f"{FACTORIES}:{name}"], folder / f"{name}.mlir"
        # This also downloads the model.
        weights = int(output_of([*script, "load", name]))
        iree = rivals.iree_on(text, "main", [argument])
        contenders = {"ours": [check], "export": [[*script, "export", name, text]], "iree": iree}
        if name == "minilm":
            contenders["text"] = [[MLIRGUARD, "check", text]]
        cpu = {who: cost.cpu for who, cost in medians(contenders, given.model_repeats).items()}
        row(f"{name}, against its export and IREE", cpu["ours"], cpu["export"] + cpu["iree"], "s", target)
        if name == "minilm":
            row(f"{name} as a text file, against IREE", cpu["text"], cpu["iree"], "s", 0.8)
        extra = peak_bytes([*check, "--json", folder / "report.json"]) - peak_bytes([*script, "load", name])
        (result,) = json.loads((folder / "report.json").read_text())["results"]
        activations = result["metrics"]["pool_peak_bytes"]
        work = f"{name}: memory over the loaded model and {activations / 1e6:.0f} MB of activations"
        row(f"{work}, against its weights", (extra - activations) / 1e6, weights / 1e6, "MB", 4)
    pairs = [map(float, output_of([*script, "check_twice"]).split()) for _ in range(given.repeats)]
    first, second = map(statistics.median, zip(*pairs, strict=True))
    row("A second `check_torch` on a tiny model, against the first", second, first, "s", 0.25)
