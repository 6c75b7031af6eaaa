import random

import pytest

from mlirguard.hunt import changes
from mlirguard.hunt.campaign import Campaign, Plan
from mlirguard.hunt.catalogue import CUT_OFF, Catalogue
from mlirguard.hunt.conclusion import standings_of
from mlirguard.hunt.examining import Effort, Specimen
from mlirguard.hunt.faults import Found, Hit
from mlirguard.hunt.learning import Fate, Learning, Try
from mlirguard.hunt.signatures import (
    Signature,
    read_baseline,
    without_particulars,
    without_repeats,
    write_baseline,
)
from mlirguard.ir.bindings import clone, run_passes
from mlirguard.ir.reading.parsing import parse
from mlirguard.report.outcome import Outcome, Standing
from mlirguard.results import Finding, Result, Rule, Stage, Verdict
from mlirguard.support.errors import InputError

LOOP = """\
func.func @f(%x: i32, %n: index) -> i32 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
  %m = arith.addi %n, %c0 : index
  %r = scf.for %i = %c0 to %m step %c1 iter_args(%s = %x) -> i32 {
    %square = arith.muli %x, %x : i32
    %t = arith.subi %s, %square : i32
    scf.yield %t : i32
  }
  return %r : i32
}
"""


def signature(*ops, culprit="p", kind="wrong-code", complaint=""):
    return Signature(culprit, kind, frozenset(ops), complaint)


@pytest.mark.parametrize(
    ("passes", "changed"),
    [
        ("loop-invariant-code-motion", {6: "arith.muli"}),
        ("symbol-dce", {}),
        ("scf-for-loop-canonicalization", {}),
    ],
)
def test_a_pass_is_credited_with_what_it_changed_and_not_with_folding(passes, changed):
    before = parse(LOOP)
    run_passes(after := clone(before), passes)
    assert changes.changed_ops(before, after, changes.only_folded(before)) == changed


def test_signatures():
    assert signature("a").is_same(signature("a", "b"))
    assert not signature("a").is_same(signature("b"))
    assert not signature("a").is_same(signature("a", culprit="q"))
    assert not signature("a").is_same(signature("a", kind="leak"))
    assert signature("a", complaint="x").is_same(signature("b", complaint="x"))
    assert not signature("a", complaint="x").is_same(signature("a", complaint="y"))
    said = "'x.y' op operand #{} must be {}, but got 'tensor<{}xf32>'"
    assert without_particulars(said.format(0, "i32", 4)) == without_particulars(said.format(1, "i8", 7))


def hit(*ops):
    return Hit(Specimen("", "p", "f"), signature(*ops), Effort())


@pytest.mark.parametrize("is_waiting", [False, True])
@pytest.mark.parametrize(("op", "verdict"), [("a", Verdict.PASS), ("b", Verdict.UNKNOWN)])
def test_a_known_fault_hides_no_other_whose_reduction_was_cut_off(is_waiting, op, verdict):
    campaign = Campaign(Plan("1", "found", 1))
    campaign.changed = campaign.fates[Fate.CHECKED] = 2
    campaign.catalogue.add(hit("a"), Found(signature("a"), Result("a.mlir"), ""))
    if is_waiting:
        campaign.waiting.append(hit(op, "c"))
    else:
        campaign.catalogue.add(hit(op, "c"), CUT_OFF)
    assert Outcome(standings_of(campaign, Result("found"), [signature("a")]), True).verdict == verdict


def test_what_a_known_fault_explains_is_reduced_ever_more_rarely():
    catalogue, found = Catalogue(), Found(signature("a"), Result("a.mlir"), "")
    assert catalogue.add(hit("a", "b"), found)
    assert catalogue.is_worth_reducing(hit("b"))
    reduced = [
        n
        for n in range(40)
        if catalogue.is_worth_reducing(hit("a", "c")) and not catalogue.add(hit("a"), found)
    ]
    assert reduced == [2, 9, 28]
    assert [entry.programs for entry in catalogue.entries] == [41]


def test_learning_prefers_the_generators_whose_ops_change():
    names, learning, chance = [f"{f}.{n}" for f in "abcde" for n in range(8)], Learning(), random.Random(0)
    chosen = []
    for _ in range(300):
        chosen.append(name := learning.next_generators("p", names, chance)[0])
        credits = {name: frozenset({"op"})} if name == "c.3" else {}
        learning["p"].learn(Try("p", Fate.CHECKED if credits else Fate.SKIPPED, frozenset({name}), credits))
    assert chosen[-100:].count("c.3") > 40


def test_a_baseline_keeps_what_one_hunt_did_not_meet(tmp_path):
    path = str(tmp_path / "known.json")
    write_baseline(path, read_baseline(path), [signature("a")])
    write_baseline(path, read_baseline(path), [signature("a", "c"), signature("b")])
    assert read_baseline(path) == [signature("a"), signature("b")]
    (tmp_path / "known.json").write_text('{"version": 1, "results": []}')
    with pytest.raises(InputError, match="is not a baseline"):
        read_baseline(path)


@pytest.mark.parametrize(
    ("verdict", "ops", "merged"),
    [
        ("pass", "", ["pass"]),
        ("unknown", "", ["unknown", "pass"]),
        ("pass", "ab", ["pass"]),
        ("fail", "ab", ["fail"]),
        ("fail", "c", ["fail", "pass"]),
    ],
)
def test_one_shards_known_fault_hides_nothing_that_stands_against_another(verdict, ops, merged):
    def shard(verdict, ops):
        details = {"signature": signature(*ops).to_json()}
        findings = [Finding(Rule.MISMATCH, Stage.COMPARE, "", details=details)] if ops else []
        return Standing(Result("found", findings=findings), Verdict(verdict))

    outcome = without_repeats(Outcome([shard("pass", "a"), shard(verdict, ops)]))
    assert [standing.verdict for standing in outcome.standings] == merged
