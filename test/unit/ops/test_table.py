import pytest

from mlirguard import ops
from mlirguard.ir.bindings import context, ir, load_torch_dialects, walk
from mlirguard.ir.symbols import symbols
from mlirguard.model.calls import CallGraph
from mlirguard.ops import Role


def parse(text):
    return ir.Module.parse(text, context())


def first(module, name):
    return next(op for op in walk(module.operation) if op.name == name)


def test_every_entry_is_a_real_op():
    load_torch_dialects()
    assert [name for name in ops.names() if not context().is_registered_operation(name)] == []


@pytest.mark.parametrize("name", ["llvm.inline_asm", "llvm.call_intrinsic", "x86.avx.rsqrt", "linalg.new"])
def test_a_dialect_does_not_vouch_for_its_ops(name):
    assert ops.facts(name).role is Role.UNKNOWN


def test_own_allocators_are_entries_for_a_while():
    with ops.own_allocators(["my.alloc", "memref.alloca"], ["my.free"]):
        assert ops.facts("my.alloc").allocates is ops.Storage.HEAP
        assert ops.facts("my.free").can_free
        assert ops.facts("memref.alloca").allocates is ops.Storage.STACK
    assert ops.facts("my.alloc").role is Role.UNKNOWN
    assert ops.facts("memref.alloca").role is Role.ALLOCATION


@pytest.mark.parametrize(
    ("name", "loop", "wanted"),
    [
        ("scf.for", "scf.for %i = %a to %b step %c {}", [([2], [30], [4])]),
        (
            "scf.parallel",
            "scf.parallel (%i, %j) = (%a, %c) to (%b, %b) step (%c, %a) { scf.reduce }",
            [([2], [30], [4]), ([4], [30], [2])],
        ),
        (
            "scf.forall",
            "scf.forall (%i, %j) = (1, %a) to (%b, 9) step (3, %c) {}",
            [([1], [30], [3]), ([2], [9], [4])],
        ),
        (
            "affine.for",
            "affine.for %i = %a to min affine_map<()[s0] -> (s0 floordiv 4, 9)>()[%b] step 3 {}",
            [([2], [7, 9], [3])],
        ),
        (
            "affine.parallel",
            "affine.parallel (%i, %j) = (max(symbol(%a), 3), 0) to (symbol(%b), min(symbol(%c), 8)) step (1, 2) {}",
            [([2, 3], [30], [1]), ([0], [4, 8], [2])],
        ),
    ],
)
def test_the_ranges_of_a_loop(name, loop, wanted):
    module = parse(f"func.func @f(%a: index, %b: index, %c: index) {{\n{loop}\nreturn }}")
    op = first(module, name)

    def results(bound):
        return list(bound.map.apply(*((2, 30, 4)[op.operands[p].arg_number] for p in bound.positions)))

    assert [tuple(map(results, each[:3])) for each in ops.facts(name).ranges(op)] == wanted


def test_values_go_through_both_regions_of_a_while():
    module = parse("""func.func @f(%go: i1, %x: i32, %y: f32) {
      %r = scf.while (%a = %x) : (i32) -> f32 {
        scf.condition(%go) %y : f32
      } do {
      ^bb0(%b: f32):
        scf.yield %x : i32
      }
      return
    }""")
    loop = first(module, "scf.while")
    before, after = (region.blocks[0].arguments[0] for region in loop.regions)
    assert ops.handed_on(loop) == [(0, before)]
    assert ops.handed_on(first(module, "scf.condition")) == [(1, after), (1, loop.result)]
    assert ops.handed_on(first(module, "scf.yield")) == [(0, before)]


def test_a_function_whose_address_is_taken_is_reached_and_a_cycle_has_a_root():
    module = parse("""
      func.func @leaf() { return }
      func.func @ping() { call @pong() : () -> ()\n return }
      func.func @pong() { call @ping() : () -> ()\n return }
      func.func @main() { %f = constant @leaf : () -> ()\n call_indirect %f() : () -> ()\n return }""")
    graph = CallGraph(symbols(module))
    assert graph.reachable(["main"]) == ["leaf", "main"]
    assert graph.roots(graph.functions) == ["main", "ping"]
    assert [name for name in graph.functions if graph.is_recursive(name)] == ["ping", "pong"]
