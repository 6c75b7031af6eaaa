"""Generated modules."""

import random

_OPS = ("add", "sub", "mul", "max", "min")


def small_module(seed):
    """A matmul and a few elementwise ops, different for each seed."""
    choose = random.Random(seed)
    rows, width = choose.randint(2, 12), choose.randint(2, 12)
    t, w = f"tensor<{rows}x{width}xf32>", f"tensor<{width}x{width}xf32>"
    lines = [
        f"func.func @f{seed}(%x: {t}, %w: {w}) -> {t} {{",
        f"%v0 = linalg.matmul ins(%x, %w : {t}, {w}) outs(%x : {t}) -> {t}",
    ]
    count = choose.randint(2, 5)
    for i in range(1, count + 1):
        lines.append(f"%e{i} = tensor.empty() : {t}")
        lines.append(
            f"%v{i} = linalg.{choose.choice(_OPS[:3])} ins(%v{i - 1}, %x : {t}, {t}) outs(%e{i} : {t}) -> {t}"
        )
    return "\n".join([*lines, f"return %v{count} : {t}", "}"])


def buffer_chain(ops, elements, in_order):
    """Bufferized already, since stock bufferization is quadratic: pairs of temporaries, seven ops a pair."""
    m = f"memref<{elements}xf32>"
    lines = [f"func.func @chain(%x: {m}, %y: {m}, %out: {m}) {{"]
    for i in range(ops // 7):
        frees = [f"memref.dealloc %{name}{i} : {m}" for name in ("ba" if in_order else "ab")]
        lines += [
            f"%a{i} = memref.alloc() : {m}",
            f"%b{i} = memref.alloc() : {m}",
            f"linalg.sub ins(%x, %out : {m}, {m}) outs(%a{i} : {m})",
            f"linalg.{_OPS[3 + i % 2]} ins(%a{i}, %y : {m}, {m}) outs(%b{i} : {m})",
            f"linalg.sub ins(%b{i}, %a{i} : {m}, {m}) outs(%out : {m})",
            *frees,
        ]
    return "\n".join([*lines, "return", "}"])


def many_arguments(count):
    m = "memref<4x4xf32>"
    arguments = ", ".join(f"%a{i}: {m}" for i in range(count))
    adds = [f"linalg.add ins(%a{i}, %out : {m}, {m}) outs(%out : {m})" for i in range(count)]
    return "\n".join([f"func.func @f({arguments}, %out: {m}) {{", *adds, "return", "}"])


def split_file(count):
    return "\n// -----\n".join(map(small_module, range(count)))


def column_slice(rows):
    """isfinite(x[:, 4:50]) on a table 464 wide."""
    whole, part, flags = f"tensor<{rows}x464xf32>", f"tensor<{rows}x46xf32>", f"tensor<{rows}x46xi1>"
    return f"""
    func.func @finite(%x: {whole}) -> {flags} {{
      %part = tensor.extract_slice %x[0, 4] [{rows}, 46] [1, 1] : {whole} to {part}
      %infinity = arith.constant 0x7F800000 : f32
      %empty = tensor.empty() : {flags}
      %r = linalg.map ins(%part : {part}) outs(%empty : {flags}) (%v: f32, %unused: i1) {{
        %size = math.absf %v : f32
        %is_finite = arith.cmpf olt, %size, %infinity : f32
        linalg.yield %is_finite : i1
      }}
      return %r : {flags}
    }}"""
