"""Kernels, simulated on the host."""

import numpy as np
import pytest
from helpers.jit import random_arguments, values

from mlirguard.support.errors import Unsupported

M = "memref<64xf32>"
SHARED = "memref<64xf32, #gpu.address_space<workgroup>>"
OUTLINING = "gpu-kernel-outlining"


def launch(body, blocks="%c1", threads="%c64", memory=""):
    return f"""gpu.launch blocks(%b, %by, %bz) in (%gx = {blocks}, %gy = %c1, %gz = %c1)
        threads(%t, %ty, %tz) in (%sx = {threads}, %sy = %c1, %sz = %c1) {memory} {{\n{body}\ngpu.terminator }}\n"""


def through(ops):
    """Each thread takes %v from %x, and `ops` make %r of it."""
    constants = "%i1 = arith.constant 1 : i32\n%i32 = arith.constant 32 : i32"
    return launch(f"{constants}\n%v = memref.load %x[%t] : {M}\n{ops}\nmemref.store %r, %y[%t] : {M}")


MIRROR = f"""memref.store %v, %s[%t] : {SHARED}\ngpu.barrier
    %j = affine.apply affine_map<(t) -> (63 - t)>(%t)\n%r = memref.load %s[%j] : {SHARED}"""
DYNAMIC = f"""%bytes = gpu.dynamic_shared_memory : memref<?xi8, #gpu.address_space<workgroup>>
    %s = memref.view %bytes[%c0][] : memref<?xi8, #gpu.address_space<workgroup>> to {SHARED}\n"""
STREAM = f"""
%t0 = gpu.wait async
%d, %t1 = gpu.alloc async [%t0] () : {M}
%t2 = gpu.memcpy async [%t1] %d, %x : {M}, {M}
%t3 = {launch(f"memref.store %one, %d[%t] : {M}", threads="%c8").replace("launch", "launch async [%t2]")}
%t4 = gpu.memcpy async [%t3] %y, %d : {M}, {M}
%t5 = gpu.dealloc async [%t4] %d : {M}
gpu.wait [%t5]"""


@pytest.mark.parametrize("passes", [None, OUTLINING])
def test_each_thread_knows_its_place_and_must_stay_in_bounds(code, passes):
    body = f"%i = gpu.global_id x\n%v = memref.load %x[%t] : {M}\nmemref.store %v, %y[%i] : {M}"
    kernel = code(launch(body, "%c4", "%c16"))
    assert "simulated" in kernel.is_right(passes=passes)
    too_many = kernel.twin("%gx = %c4", "%gx = %c8")
    too_many.finding("out-of-bounds", passes=passes)
    assert "256 bytes past the end" in too_many.proof(passes or "").findings[0].message
    assert "in block 1" in kernel.twin("%y[%i]", "%y[%t]").finding("race", passes=passes).message


@pytest.mark.parametrize(
    ("ops", "wanted"),
    [
        ("%r, %ok = gpu.shuffle xor %v, %i1, %i32 : f32", lambda x: x[np.arange(64) ^ 1]),
        ("%r, %ok = gpu.shuffle idx %v, %i1, %i32 : f32", lambda x: np.repeat(x[[1, 33]], 32)),
        (
            "%s, %ok = gpu.shuffle down %v, %i1, %i32 : f32\n%r = arith.select %ok, %s, %one : f32",
            lambda x: np.where(np.arange(64) % 32 == 31, 1, np.roll(x, -1)),
        ),
        ("%r, %ok = gpu.rotate %v, 1, 32 : f32", lambda x: np.roll(x.reshape(2, 32), -1, 1).ravel()),
        ("%r = gpu.subgroup_broadcast %v, first_active_lane : f32", lambda x: np.repeat(x[::32], 32)),
        ("%r = gpu.all_reduce maximumf %v {} : (f32) -> f32", lambda x: np.full(64, x.max())),
        (
            "%r = gpu.all_reduce %v { ^bb0(%p: f32, %q: f32): %s = arith.addf %p, %q : f32\ngpu.yield %s : f32 } : (f32) -> f32",
            lambda x: np.full(64, x.sum()),
        ),
        (
            "%r = gpu.subgroup_reduce add %v cluster(size = 4, stride = 2) : (f32) -> f32",
            lambda x: np.broadcast_to(x.reshape(8, 4, 2).sum(1, keepdims=True), (8, 4, 2)).ravel(),
        ),
    ],
)
def test_threads_exchange_values(code, ops, wanted):
    kernel = code(through(ops))
    kernel.is_right()
    assert np.allclose(kernel.run().outputs[1].array, wanted(random_arguments(kernel.text)[0]), atol=1e-5)


@pytest.mark.parametrize(
    ("ops", "memory", "beside"),
    [
        (MIRROR, f"workgroup(%s : {SHARED})", ""),
        (DYNAMIC + MIRROR, "dynamic_shared_memory_size %size", ""),
        (
            f"%s = memref.get_global @s : {SHARED}\n{MIRROR}",
            "",
            f'memref.global "private" @s : {SHARED} = uninitialized',
        ),
    ],
)
def test_workgroup_memory_needs_a_barrier(code, ops, memory, beside):
    text = "%size = arith.constant 256 : i32\n" + through(ops).replace("%c1)  {", f"%c1) {memory} {{")
    code(text, beside=beside).is_right(passes=OUTLINING)
    code(text, beside=beside).twin("gpu.barrier").finding("race")


@pytest.mark.parametrize("passes", ["", OUTLINING])
def test_the_threads_of_a_block_share_what_they_allocate_in_workgroup_memory(code, passes):
    kernel = code(through(f"%s = memref.alloc() : {SHARED}\n{MIRROR}"))
    given, mirrored = values(kernel.run(passes=passes))
    assert np.array_equal(mirrored, given[::-1])
    assert not kernel.proof(passes).findings and not kernel.proof(passes).gaps


def test_a_copy_of_a_view_to_itself_does_nothing(code):
    code(launch(f"memref.copy %y, %y : {M} to {M}")).is_right()
    code(launch(f"memref.copy %x, %y : {M} to {M}")).finding("race")


def test_every_thread_must_reach_a_barrier(code):
    kernel = code(launch("%early = arith.cmpi ult, %t, %c64 : index\nscf.if %early { gpu.barrier }"))
    kernel.is_right()
    message = kernel.twin("%t, %c64", "%t, %c16").finding("race").message
    assert message == "of 64 threads, number 0 waits at gpu.barrier, but 16 never comes"


def test_a_reduction_over_some_threads_is_a_gap(code):
    done = code(
        launch("""%early = arith.cmpi ult, %t, %c16 : index
        scf.if %early { gpu.subgroup_reduce add %one : (f32) -> f32 }""")
    ).run()
    assert not done.findings and "only some threads" in done.gaps[0].message


def test_a_kernel_may_call_functions_and_have_private_memory(code):
    private = "memref<f32, #gpu.address_space<private>>"
    kernels = f"""gpu.module @kernels {{
      func.func @place() -> index {{ %t = gpu.thread_id x\nreturn %t : index }}
      gpu.func @copy(%x: {M}, %y: {M}) private(%p : {private}) kernel {{
        %t = func.call @place() : () -> index
        %v = memref.load %x[%t] : {M}\nmemref.store %v, %p[] : {private}\ngpu.barrier
        %w = memref.load %p[] : {private}\nmemref.store %w, %y[%t] : {M}\ngpu.return }} }}"""
    call = f"gpu.launch_func @kernels::@copy blocks in (%c1, %c1, %c1) threads in (%c8, %c1, %c1) args(%x : {M}, %y : {M})"
    code(call, beside=kernels).is_right()


def test_tokens_order_the_work_on_a_device(code):
    code(STREAM).is_right()
    unordered = code(STREAM).twin("async [%t3]", "async [%t2]").twin("[%t4]", "[%t3, %t4]")
    assert "gpu.memcpy" in unordered.finding("race").message
    early = code(STREAM).twin("[%t4]", "[%t3]").twin("[%t5]", "[%t5, %t4]")
    early.finding("use-after-free")
    assert early.proof().gaps


def test_an_intrinsic_of_a_target_is_not_simulated(code):
    with pytest.raises(Unsupported, match="nvvm"):
        code(launch("%id = nvvm.read.ptx.sreg.tid.x : i32")).run()


@pytest.mark.parametrize("maker", ["gpu", "memref"])
@pytest.mark.parametrize("freer", ["gpu", "memref"])
def test_the_host_and_the_device_each_free_their_own_memory(code, maker, freer):
    proof = code(f"%d = {maker}.alloc () : {M}\n{freer}.dealloc %d : {M}").proof()
    assert [finding.rule for finding in proof.findings] == ["invalid-free"] * (maker != freer)
