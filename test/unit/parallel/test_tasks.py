"""The async dialect, as it is written and as it is lowered."""

import pytest
from helpers.jit import TO_LLVM, program, random_arguments, values

from mlirguard.ir.evaluation import Call, Circumstances

M = "memref<64xf32>"
TO_RUNTIME = "async-to-async-runtime,async-runtime-ref-counting,async-runtime-ref-counting-opt"
AWAIT, FREE = "async.await %second : !async.token\n", f"memref.dealloc %t : {M}\n"
CHAIN = f"""
%t = memref.alloc() : {M}
%first = async.execute {{ memref.copy %x, %t : {M} to {M}\nasync.yield }}
%second = async.execute [%first] {{ memref.copy %t, %y : {M} to {M}\nasync.yield }}
{AWAIT}{FREE}"""
AWAIT_ALL = "async.await_all %group\n"
GROUP = f"""
%t = memref.alloc() : {M}
%group = async.create_group %c64 : !async.group
scf.for %i = %c0 to %c64 step %c1 {{
  %token = async.execute {{ memref.store %one, %t[%i] : {M}\nasync.yield }}
  async.add_to_group %token, %group : !async.token
}}
{AWAIT_ALL}memref.copy %t, %y : {M} to {M}\n{FREE}"""


@pytest.mark.parametrize("passes", [None, TO_RUNTIME])
def test_a_token_orders_two_tasks(code, passes):
    code(CHAIN).is_right(passes=passes)
    both = code(CHAIN).twin(" [%first]").twin(AWAIT, AWAIT + AWAIT.replace("second", "first"))
    assert "in task 1, and memref.copy writes it in task 0" in both.finding("race", passes=passes).message


def test_a_buffer_must_outlive_the_wait(code):
    early = code(CHAIN).twin(AWAIT + FREE, FREE + AWAIT)
    early.finding("use-after-free")
    assert {str(finding.rule) for finding in early.proof().findings} == {"use-after-free"}


def test_a_task_that_nothing_awaits_races_with_the_caller(code):
    unawaited = code(f"%token = async.execute {{ memref.copy %x, %y : {M} to {M}\nasync.yield }}")
    assert "nothing waits for" in unawaited.finding("race").message


def test_the_tasks_of_a_second_call_do_not_race_with_the_end_of_the_first(code):
    text = code(CHAIN).text
    arguments = random_arguments(text)
    assert values(program(text).run(arguments, circumstances=Circumstances(earlier=Call(arguments, None))))


def test_a_group_waits_for_all_of_its_tasks(code):
    code(GROUP).is_right()
    code(GROUP).twin("%t[%i]", "%t[%c0]").finding("race")
    assert "is not known to be awaited" in code(GROUP).twin(AWAIT_ALL).proof().gaps[0].message
    assert "waits for ever" in code(GROUP).twin("to %c64", "to %c16").finding("crash").message


def test_tokens_go_through_a_loop(code):
    chained = code(f"""
      %t = memref.alloc() : {M}
      %start = async.execute {{ memref.copy %x, %t : {M} to {M}\nasync.yield }}
      %second = scf.for %i = %c0 to %c4 step %c1 iter_args(%last = %start) -> !async.token {{
        %next = async.execute [%last] {{ memref.copy %t, %y : {M} to {M}\nasync.yield }}
        scf.yield %next : !async.token
      }}\n{AWAIT}{FREE}""")
    chained.is_right()
    assert chained.twin(" [%last]").proof().gaps


def test_a_value_carries_a_buffer_out_of_its_task(code):
    handing = code(f"""
      %token, %value = async.execute -> !async.value<{M}> {{
        %own = memref.alloc() {{mlirguard.heap}} : {M}
        memref.copy %x, %own : {M} to {M}
        async.yield %own : {M}
      }}
      %t = async.await %value : !async.value<{M}>
      memref.copy %t, %y : {M} to {M}\n{FREE}""")
    handing.is_right()
    assert [str(finding.rule) for finding in handing.twin(FREE).proof().findings] == ["leak"]


def test_lowered_to_llvm_a_frame_is_no_leak(code):
    code(CHAIN).is_right(lowering=f"{TO_RUNTIME},convert-async-to-llvm,{TO_LLVM}")
