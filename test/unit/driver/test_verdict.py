import pytest

from mlirguard.driver.evidence import Evidence, StageReport
from mlirguard.driver.verdict import fold
from mlirguard.results import CHECK_STAGES, Finding, Gap, GapKind, Result, Rule, Stage

LEAK = Finding(Rule.LEAK, Stage.STATIC, "%a is never freed")
GAP = Gap(GapKind.UNKNOWN_OP, "my.op cannot run", "my.op")


def passing(*stages):
    return [StageReport(stage, assumptions=["no alias"], evidence=Evidence("fine")) for stage in stages]


def test_a_pass_lists_what_it_rests_on():
    result = fold(Result("m.mlir"), passing(*CHECK_STAGES))
    assert (result.verdict, result.assumptions, result.values) == ("pass", ["no alias"], "tested")


@pytest.mark.parametrize("silent", CHECK_STAGES)
@pytest.mark.parametrize("reports_nothing", [False, True])
def test_a_planned_stage_that_establishes_nothing_is_a_gap(silent, reports_nothing):
    others = [stage for stage in CHECK_STAGES if stage != silent]
    reports = passing(*others) + [StageReport(silent)] * reports_nothing
    result = fold(Result("m.mlir"), reports)
    assert (result.verdict, [gap.kind for gap in result.gaps]) == ("unknown", ["internal-error"])
    assert fold(Result("m.mlir"), reports, planned=others).verdict == "pass"


def test_a_finding_outranks_a_gap_and_a_gap_a_summary():
    doubtful = StageReport(Stage.COMPARE, gaps=[GAP], evidence=Evidence("fine"))
    result = fold(Result("m.mlir"), [*passing(Stage.STATIC, Stage.EXECUTE), doubtful])
    assert (result.verdict, result.reasons, result.values) == ("unknown", [GAP.message], None)
    assert Stage.COMPARE not in result.summaries
    result = fold(result, [StageReport(Stage.STATIC, [LEAK])])
    assert (result.verdict, result.stages[Stage.STATIC], result.gaps) == ("fail", "fail", [GAP])


@pytest.mark.parametrize(("kind", "is_repeatable"), [(GapKind.RESOURCES, False), (GapKind.LIMIT, True)])
def test_a_gaps_kind_and_not_its_words_says_whether_it_will_recur(kind, is_repeatable):
    for words in ("ran out of time", "anything"):
        assert Result("m.mlir", gaps=[Gap(kind, words)]).is_repeatable == is_repeatable
        assert Result("m.mlir", blame_gaps=[Gap(kind, words)]).is_repeatable == is_repeatable
