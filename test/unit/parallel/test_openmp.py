"""OpenMP on logical threads."""

import pytest
from helpers.jit import TO_LLVM

M = "memref<64xf32>"
END = "omp.terminator\n}"


def shared_loop(body, clauses="", bounds="(%c0) to (%c64) step (%c1)"):
    return f"omp.wsloop {clauses} {{ omp.loop_nest (%i) : index = {bounds} {{\n{body}\nomp.yield }} }}\n"


DOUBLING = shared_loop(
    f"%v = memref.load %x[%i] : {M}\n%w = arith.addf %v, %v : f32\nmemref.store %w, %x[%i] : {M}", ""
)
MIRRORING = shared_loop(f"""%j = affine.apply affine_map<(i) -> (63 - i)>(%i)
    %u = memref.load %x[%j] : {M}\nmemref.store %u, %y[%i] : {M}""")
SUM = f"""
%r = scf.parallel (%i) = (%c0) to (%c64) step (%c1) init(%one) -> f32 {{
  %v = memref.load %x[%i] : {M}
  scf.reduce(%v : f32) {{ ^bb0(%a: f32, %b: f32): %s = arith.addf %a, %b : f32\nscf.reduce.return %s : f32 }}
}}
memref.store %r, %y[%c0] : {M}"""
INCREMENT = (
    f"%v = memref.load %y[%c0] : {M}\n%w = arith.addf %v, %one : f32\nmemref.store %w, %y[%c0] : {M}\n"
)


def test_a_loop_ends_in_a_barrier_unless_it_says_nowait(code):
    two = code(f"omp.parallel {{ {DOUBLING} {MIRRORING} {END}")
    two.is_right()
    assert "in thread 2, iteration 2" in two.twin("wsloop", "wsloop nowait").finding("race").message
    code(
        f"omp.parallel {{ {DOUBLING.replace('wsloop', 'wsloop nowait')} omp.barrier\n{MIRRORING} {END}"
    ).is_right()


@pytest.mark.parametrize("clauses", ["", "schedule(static)", "schedule(dynamic = %three : i32)"])
def test_each_schedule_runs_each_iteration_once(code, clauses):
    bounds = "(%c16) to (%c1) inclusive step (%down)"
    constants = "%down = arith.constant -3 : index\n%three = arith.constant 3 : i32"
    loop = DOUBLING.replace("wsloop", f"wsloop {clauses}").replace("(%c0) to (%c64) step (%c1)", bounds)
    code(f"{constants}\nomp.parallel {{ {loop} {END}").is_right()


def test_iterations_race_even_where_one_thread_runs_both(code):
    loop = shared_loop(f"%j = arith.remui %i, %c64 : index\nmemref.store %one, %y[%j] : {M}")
    wrapping = code(f"omp.parallel {{ omp.barrier\n{loop} {END}")
    wrapping.is_right()
    wrapping.twin("%i, %c64", "%i, %c4").finding("race")


def test_each_thread_has_a_pool_and_scratch_memory_of_its_own(code):
    allocation, free = "%t = memref.alloc() : memref<f32>\n", "memref.dealloc %t : memref<f32>\n"
    loop = shared_loop(f"""%v = memref.load %x[%i] : {M}\nmemref.store %v, %t[] : memref<f32>
        %w = memref.load %t[] : memref<f32>\nmemref.store %w, %y[%i] : {M}""")
    private = code(f"omp.parallel {{ {allocation} {loop} {free} {END}")
    private.is_right()
    private.twin(free).finding("leak")
    code(f"{allocation} omp.parallel {{ {loop} {END} {free}").finding("race")


@pytest.mark.parametrize("lowering", [None, "convert-openmp-to-llvm," + TO_LLVM])
def test_a_reduction_is_no_race(code, lowering):
    code(SUM).is_right(passes="convert-scf-to-openmp", lowering=lowering)


@pytest.mark.parametrize("construct", ["single", "master", "critical"])
def test_an_update_needs_one_thread_at_a_time(code, construct):
    three = "%three = arith.constant 3 : i32\nomp.parallel num_threads(%three : i32)"
    code(f"{three} {{ omp.{construct} {{ {INCREMENT} {END} {END}").is_right()
    assert "in thread 1" in code(f"{three} {{ {INCREMENT} {END}").finding("race").message


def test_master_has_no_barrier(code):
    setting = code(f"omp.parallel {{ omp.single {{ memref.store %one, %x[%c0] : {M}\n{END} {MIRRORING} {END}")
    setting.is_right()
    setting.twin("omp.single", "omp.master").finding("race")


def test_sections_run_side_by_side(code):
    sections = "".join(f"omp.section {{ memref.store %one, %y[%c{n}] : {M}\n{END}\n" for n in (1, 2))
    apart = code(f"omp.parallel {{ omp.sections {{ {sections} {END} {END}")
    apart.is_right()
    apart.twin("%y[%c2]", "%y[%c1]").finding("race")


def test_atomic_updates_are_no_race(code):
    update = """omp.atomic.update %y : memref<f32> {
        ^bb0(%old: f32): %new = arith.addf %old, %v : f32\nomp.yield(%new : f32) }"""
    loop = shared_loop(f"%v = memref.load %x[%i] : {M}\n{update}")
    atomic = code(f"omp.parallel {{ {loop} {END}", f"%x: {M}, %y: memref<f32>")
    atomic.is_right()
    atomic.twin("omp.yield }", "memref.store %v, %y[] : memref<f32>\nomp.yield }").finding("race")


def test_an_iteration_may_use_what_belongs_to_its_thread(code):
    loop = shared_loop(f"""%number = func.call @omp_get_thread_num() : () -> i32
        %t = arith.index_cast %number : i32 to index\nmemref.store %one, %y[%t] : {M}""")
    done = code(
        f"omp.parallel {{ {loop} {END}", beside="func.func private @omp_get_thread_num() -> i32"
    ).run()
    assert not done.findings and list(done.outputs[1].array[:5] == 1) == [True] * 4 + [False]


def test_only_static_schedules_give_a_thread_the_same_iterations_again(code):
    static = DOUBLING.replace("wsloop", "wsloop nowait schedule(static)")
    code(f"omp.parallel {{ {static * 2} {END}").is_right()
    code(f"omp.parallel {{ {static.replace('static', 'dynamic') * 2} {END}").finding("race")


def test_the_lanes_of_a_simd_loop_race_unless_it_limits_them(code):
    code(DOUBLING.replace("wsloop", "simd")).is_right()
    counting = code(shared_loop(INCREMENT).replace("wsloop", "simd"))
    counting.finding("race")
    counting.twin("simd", "simd safelen(1)").is_right()
