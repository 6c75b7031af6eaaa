"""The commands that just compile and run a module, with stock MLIR 22 and with IREE."""

import math
import re
import shutil
from pathlib import Path

from measuring import TOOLS, output_of

STOCK_PIPELINE = (
    "builtin.module(convert-elementwise-to-linalg,one-shot-bufferize{bufferize-function-boundaries "
    "function-boundary-type-conversion=identity-layout-map},buffer-deallocation-pipeline,"
    "convert-bufferization-to-memref,convert-linalg-to-loops,expand-strided-metadata,lower-affine,"
    "convert-scf-to-cf,convert-math-to-llvm,convert-math-to-libm,convert-vector-to-llvm,convert-to-llvm,"
    "reconcile-unrealized-casts)"
)


class Graph:
    """A file with one function, of static tensors."""

    def __init__(self, path):
        self.path, self.text = Path(path), Path(path).read_text()
        found = re.search(r"func\.func @(\w+)\(([^)]*)\) -> (tensor<\w+>)", self.text)
        self.entry, self.result = found[1], found[3]
        self.arguments = re.findall(r"(%\w+): (tensor<\w+>)", found[2])

    def reads(self, name):
        return len(re.findall(rf"{name}\b", self.text)) > 1

    def bytes_read_and_written(self):
        types = [self.result, *(type_ for name, type_ in self.arguments if self.reads(name))]
        parts = [_shape_and_element(type_) for type_ in types]
        return sum(math.prod(shape) * int(re.sub(r"\D", "", element)) // 8 for shape, element in parts)


def stock_mlir(graph, folder):
    driven, lowered = folder / "driven.mlir", folder / "lowered.mlir"
    driven.write_text(graph.text.replace("func.func", _main(graph) + "func.func", 1))
    libraries = Path(shutil.which("mlir-runner-22")).resolve().parent.parent / "lib"
    utilities = next(libraries.glob("libmlir_c_runner_utils.so*"))
    return [
        ["mlir-opt-22", driven, f"--pass-pipeline={STOCK_PIPELINE}", "-o", lowered],
        ["mlir-runner-22", lowered, "-O3", "--entry-point-result=void", f"--shared-libs={utilities}"],
    ]


def iree(graph, folder):
    general = folder / "general.mlir"
    # IREE's MLIR no longer reads linalg.add and its siblings. This step is not counted.
    output_of(["mlir-opt-22", graph.path, "--linalg-generalize-named-ops", "-o", general])
    return iree_on(general, graph.entry, [f"{type_[7:-1]}=0.01" for _, type_ in graph.arguments])


def iree_on(path, entry, inputs):
    compiled = path.with_suffix(".vmfb")
    target = ["--iree-hal-target-device=local", "--iree-hal-local-target-device-backends=llvm-cpu"]
    return [
        [TOOLS / "iree-compile", path, *target, "--iree-llvmcpu-target-cpu=host", "-o", compiled],
        [
            TOOLS / "iree-run-module",
            f"--module={compiled}",
            "--device=local-sync",
            f"--function={entry}",
            *(f"--input={each}" for each in inputs),
            "--output_max_element_count=1",
        ],
    ]


def _main(graph):
    lines = ["func.func @main() {", "%c0 = arith.constant 0 : index"]
    for number, (name, type_) in enumerate(graph.arguments):
        element = _shape_and_element(type_)[1]
        lines.append(f"%{'e' if graph.reads(name) else 'a'}{number} = tensor.empty() : {type_}")
        if graph.reads(name):
            lines.append(f"%v{number} = arith.constant 0.01 : {element}")
            lines.append(
                f"%a{number} = linalg.fill ins(%v{number} : {element}) outs(%e{number} : {type_}) -> {type_}"
            )
    names = ", ".join(f"%a{number}" for number in range(len(graph.arguments)))
    types = ", ".join(type_ for _, type_ in graph.arguments)
    shape, element = _shape_and_element(graph.result)
    lines += [
        f"%r = call @{graph.entry}({names}) : ({types}) -> {graph.result}",
        f"%first = tensor.extract %r[{', '.join(['%c0'] * len(shape))}] : {graph.result}",
        f"vector.print %first : {element}",
    ]
    return "\n".join([*lines, "return", "}", ""])


def _shape_and_element(type_):
    *sizes, element = type_[7:-1].split("x")
    return [int(size) for size in sizes], element
