"""What is compared, what counts as a comparison, and what a mismatch says."""

import ml_dtypes
import numpy as np
import pytest
from helpers.numerics import elementwise, judge

from mlirguard.compare.comparator import Comparator
from mlirguard.inputs import given_trial
from mlirguard.ir.evaluation import Arithmetic, Evaluation, Output
from mlirguard.ir.reading.parsing import parse
from mlirguard.model.trial import Trial
from mlirguard.reference import Reference
from mlirguard.results import Location, Rule, Stage
from mlirguard.support.errors import InputError

VALUES = np.arange(1, 121, dtype=np.float32).reshape(10, 12) / 7
PLACE = Location("m.mlir", 3, 5)


def result(array, **fields):
    return Output("result", 0, array, **fields)


def comparator_for(expected, element="f32"):
    module = parse(elementwise("%r = arith.mulf %x, %y : $T", element))
    return Comparator(module, "f", lambda *_: Evaluation(expected))


def compare(expected, outputs, kinds=("fractional",), arguments=()):
    comparator = comparator_for(expected)
    findings = comparator.compare(Trial(list(arguments), kinds, "some inputs", Evaluation(expected)), outputs)
    return findings, comparator.conclusion()


def spoiled(where, array=VALUES):
    copy = array.copy()
    copy[where] += 1
    return copy


def test_a_mismatch_names_the_worst_element_and_both_values():
    got = spoiled((2, 3))
    got[7, 1] = 100
    (finding,), _ = compare([result(VALUES, location=PLACE)], [result(got)])
    assert (finding.rule, finding.stage, finding.location) == (Rule.MISMATCH, Stage.COMPARE, PLACE)
    assert (
        finding.message
        == "result 0 differs in 2 of 120 elements; the worst, at [7, 1], is 100, but the source gives 12.2857141"
    )
    assert "on some inputs" in finding.notes[-1].message


@pytest.mark.parametrize(
    ("where", "words"),
    [
        (np.s_[:], "every element"),
        (np.s_[4], "one row: all of [4, :]"),
        (np.s_[:, 5], "one column: all of [:, 5]"),
        (np.s_[:, 8:], "a tail, the last 4 along axis 1: all of [:, 8:12]"),
        (np.s_[2:5, ::2], "all of [2:5, 0:11:2]"),
        (np.arange(120).reshape(10, 12) % 7 == 0, "elements all over the 10x12 array"),
    ],
)
def test_a_mismatch_says_where(where, words):
    (finding,), _ = compare([result(VALUES)], [result(spoiled(where))])
    assert finding.notes[0].message == f"wrong: {words}"


def test_the_error_map_of_a_large_array_is_small():
    wanted = np.zeros((4, 160, 1280), np.int32)
    (finding,), _ = compare([result(wanted)], [result(spoiled(np.s_[3, :, -10:], wanted))])
    cells = np.array(finding.details["error_map"]["cells"])
    assert finding.details["error_map"]["shape"] == [4, 160, 1280] and cells.shape == (32, 64)
    assert (cells[24:, 63] == 0.5).all() and cells.sum() == 4
    assert finding.details["worst"]["index"] == [3, 0, 1270]


def test_large_integers_are_exact():
    wanted = np.array([2**62 + 1])
    assert not compare([result(wanted)], [result(wanted.copy())])[0]
    assert compare([result(wanted)], [result(wanted - 1)])[0]


def test_a_mask_of_huge_values_hides_nothing():
    wanted = np.where(np.arange(120).reshape(10, 12) % 12 < 2, VALUES, np.float32(-3e38))
    assert compare([result(wanted)], [result(spoiled((0, 0), wanted))])[0]


@pytest.mark.parametrize("wanted", [np.nan, np.inf, -np.inf, 3e38])
@pytest.mark.parametrize("got", [np.nan, np.inf, -np.inf, 3e38])
def test_special_values_equal_only_themselves(wanted, got):
    findings, _ = compare([result(np.array(wanted, np.float32))], [result(np.array(got, np.float32))])
    assert bool(findings) == (str(wanted) != str(got))


def test_shapes_must_agree():
    (finding,), _ = compare([result(VALUES)], [result(VALUES.reshape(12, 10))])
    assert finding.message == "result 0 has the shape 12x10, but the source gives the shape 10x12"


def test_undefined_elements_are_skipped():
    expected = [result(VALUES, undefined=VALUES > 10)]
    findings, conclusion = compare(expected, [result(spoiled(VALUES > 10))])
    assert not findings and conclusion.metrics["values_compared"] == 70
    assert compare(expected, [result(spoiled(VALUES >= 10))])[0]


def test_an_argument_that_the_source_leaves_alone_may_not_move_by_one_bit():
    expected = [Output("argument", 0, VALUES.copy())]
    assert not compare(expected, expected, arguments=[VALUES])[0]
    (finding,), _ = compare(expected, [Output("argument", 0, np.nextafter(VALUES, 0))], arguments=[VALUES])
    assert "leaves this argument unchanged" in finding.notes[-1].message


def scaled_in_place(last_step):
    return f"""func.func @f(%m: memref<64xf32>) {{
      %c = arith.constant 41.0 : f32
      %inverse = arith.constant {1 / 41} : f32
      affine.for %i = 0 to 64 {{
        %x = affine.load %m[%i] : memref<64xf32>
        %y = arith.mulf %x, %c : f32
        %r = {last_step} : f32
        affine.store %r, %m[%i] : memref<64xf32>
      }}
      return
    }}"""


def test_an_argument_that_is_written_with_what_it_held_may_round_another_way():
    source = scaled_in_place("arith.divf %y, %c fastmath<arcp>")
    assert judge(source, scaled_in_place("arith.mulf %y, %inverse")).verdict == "pass"
    assert judge(source, scaled_in_place("arith.mulf %x, %inverse")).verdict == "fail"


def test_a_second_run_on_the_same_inputs_evaluates_nothing_again():
    module, modes = parse(scaled_in_place("arith.divf %y, %c fastmath<arcp>")), []
    reference = Reference(module, "f")

    def counting(arguments, arithmetic):
        modes.append(arithmetic)
        return reference(arguments, arithmetic)

    trial = given_trial([np.arange(1, 65, dtype=np.float32)], reference)
    compiled = Reference(parse(scaled_in_place("arith.mulf %y, %inverse")), "f")
    outputs = compiled(trial.arguments, Arithmetic()).outputs
    comparator = Comparator(module, "f", counting)
    assert not comparator.compare(trial, outputs)
    assert modes
    modes.clear()
    assert not comparator.compare(trial, outputs)
    assert not modes


def printed(*chunks):
    return [
        Output("printed", n, np.array(chunk), location=Location("m.mlir", n + 1, 1))
        for n, chunk in enumerate(chunks)
    ]


def test_printed_numbers_are_one_stream():
    expected = printed(np.int8([1, -1]), np.float32(0.5), np.float32([2.5, 3.5]))
    assert not compare(expected, printed(1, 255, [0.5, 2.5], 3.5))[0]
    (finding,), _ = compare(expected, printed(1, 255, [0.5, 2.5], 4.5))
    assert "at number 5 it is 4.5" in finding.message and finding.location.line == 3
    (finding,), _ = compare(expected, printed(1, 255, [0.5, 2.5]))
    assert finding.message == "the compiled code printed 4 numbers, but the source prints 5"


@pytest.mark.parametrize(
    ("expected", "kinds", "reason"),
    [
        ([], ("given",), "empty"),
        ([result(VALUES, undefined=VALUES > 0)], ("given",), "empty"),
        ([result(VALUES[:0])], ("exact",), "empty"),
        ([result(VALUES[:0])], ("given",), None),
        ([result(VALUES * np.nan)], ("exact",), "nothing but NaN"),
        ([result(VALUES * np.nan), Output("argument", 0, VALUES)], ("exact",), "nothing but NaN"),
        ([result(VALUES * np.nan)], ("given",), None),
        ([result(VALUES * np.nan)], (), None),
    ],
)
def test_a_comparison_that_shows_nothing_gives_a_reason(expected, kinds, reason):
    findings, conclusion = compare(expected, expected, kinds, [VALUES])
    assert not findings
    assert [reason in gap.message for gap in conclusion.gaps] == ([True] if reason else [])


def test_the_summary_says_how_sharp_it_was():
    adding, moving = (elementwise(f"%r = arith.{op} : $T") for op in ("addf %x, %y", "negf %x"))
    assert (
        judge(adding, adding).conclusion.summary
        == "640 values compared in 5 runs, largest error 0, an error of 1e-06 of a value would show"
    )
    assert judge(moving, moving).conclusion.summary.endswith("any difference would show")


@pytest.mark.parametrize(
    ("element", "passes", "fails"),
    [("f64", 5e-8, 2e-7), ("f32", 5e-5, 2e-4), ("f16", 2e-3, 8e-3), ("bf16", 2e-2, 6e-2)],
)
def test_expected_outputs_get_the_plain_tolerance_of_the_entrys_type(element, passes, fails):
    wanted = VALUES.astype(float)
    for error, count in ((passes, 0), (fails, 1)):
        assert (
            len(comparator_for([], element).compare_expected([wanted], [result(wanted * (1 + error))], None))
            == count
        )


def test_expected_outputs_are_not_held_against_undefined_elements():
    expected = [result(VALUES, undefined=VALUES > 10)]
    comparator, got = comparator_for(expected), [result(spoiled(VALUES > 10))]
    assert not comparator.compare_expected([VALUES], got, Trial([], ("given",), "", Evaluation(expected)))
    assert comparator.compare_expected([VALUES], got, None)
    with pytest.raises(InputError, match="2 arrays"):
        comparator.compare_expected([VALUES, VALUES], got, None)


def test_a_reference_that_knows_no_rounding_gets_the_plain_tolerance():
    wanted = VALUES.astype(ml_dtypes.bfloat16)

    def function(*_):
        return Evaluation([result(wanted)])

    function.ignores_arithmetic = True
    for factor, count in ((1.02, 0), (1.1, 1)):
        got = [result((VALUES * factor).astype(wanted.dtype))]
        assert len(comparator_for([], "bf16").compare(given_trial([], function), got)) == count
