"""Programs of any size, in shapes that make a naive checker blow up. All are correct."""

T = "memref<8xf32>"


def entry(body, flags=0, counts=0, before=""):
    arguments = [
        f"%in: {T}",
        *(f"%f{i}: i1" for i in range(flags)),
        *(f"%n{i}: index" for i in range(counts)),
    ]
    constants = "%c0 = arith.constant 0 : index\n%c1 = arith.constant 1 : index\n%true = arith.constant true\n%false = arith.constant false"
    lines = "\n".join(body)
    return f"{before}\nfunc.func @entry({', '.join(arguments)}) {{\n{constants}\n{lines}\nreturn\n}}"


def _use(name):
    return f"memref.copy %in, {name} : {T} to {T}"


def _maybe_alloc(i, otherwise="%in"):
    return f"""%b{i} = scf.if %f{i} -> {T} {{
      %a{i} = memref.alloc() : {T}
      scf.yield %a{i} : {T}
    }} else {{
      scf.yield {otherwise} : {T}
    }}
    {_use(f"%b{i}")}"""


def _maybe_free(i, flag="%f"):
    return f"scf.if {flag}{i} {{\nmemref.dealloc %b{i} : {T}\n}}"


def nested_lifetimes(count):
    allocations = [f"%b{i} = memref.alloc() : {T}\n{_use(f'%b{i}')}" for i in range(count)]
    return entry([*allocations, *(f"memref.dealloc %b{i} : {T}" for i in reversed(range(count)))])


def conditional_in_a_row(count):
    return entry([f"{_maybe_alloc(i)}\n{_maybe_free(i)}" for i in range(count)], flags=count)


def conditional_and_nested(count):
    return entry([*map(_maybe_alloc, range(count)), *map(_maybe_free, reversed(range(count)))], flags=count)


def conditional_chain(count):
    """Each value is a new buffer or the one before it."""
    allocations = [_maybe_alloc(i, f"%b{i - 1}" if i else "%in") for i in range(count)]
    return entry([*allocations, *map(_maybe_free, reversed(range(count)))], flags=count)


def conditional_inside_a_loop(count):
    body = [*map(_maybe_alloc, range(count)), *map(_maybe_free, reversed(range(count)))]
    return entry(["scf.for %i = %c0 to %n0 step %c1 {", *body, "}"], flags=count, counts=1)


def loops_that_own_their_results(count):
    loops = [
        f"""%b{i}, %own{i} = scf.for %i = %c0 to %n{i} step %c1 iter_args(%x = %in, %owned = %false) -> ({T}, i1) {{
          scf.if %owned {{
            memref.dealloc %x : {T}
          }}
          %next = memref.alloc() : {T}
          scf.yield %next, %true : {T}, i1
        }}"""
        for i in range(count)
    ]
    return entry([*loops, *(_maybe_free(i, "%own") for i in reversed(range(count)))], counts=count)


def diamonds(count):
    blocks = [
        f"""cf.cond_br %f{i}, ^new{i}, ^join{i}(%in : {T})
        ^new{i}:
          %a{i} = memref.alloc() : {T}
          cf.br ^join{i}(%a{i} : {T})
        ^join{i}(%b{i}: {T}):"""
        for i in range(count)
    ]
    return entry([*blocks, *map(_maybe_free, reversed(range(count)))], flags=count)


def deep_loops(depth):
    opening = [f"%b{i} = memref.alloc() : {T}\nscf.for %i{i} = %c0 to %n0 step %c1 {{" for i in range(depth)]
    closing = [f"}}\nmemref.dealloc %b{i} : {T}" for i in reversed(range(depth))]
    return entry([*opening, _use("%b0"), *closing], counts=1)


def call_tree(depth):
    """Each function calls the next twice, so a run makes 2 to the `depth` calls."""
    functions = []
    for i in range(depth):
        calls = f"func.call @f{i + 1}(%a) : ({T}) -> ()\n" * 2 if i + 1 < depth else ""
        functions.append(
            f"func.func private @f{i}(%in: {T}) {{\n%a = memref.alloc() : {T}\n{_use('%a')}\n{calls}memref.dealloc %a : {T}\nreturn\n}}"
        )
    return entry([f"func.call @f0(%in) : ({T}) -> ()"], before="\n".join(functions))
