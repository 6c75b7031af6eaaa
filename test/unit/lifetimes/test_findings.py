"""What a finding says, and how many findings one fault makes."""

from helpers.lifetimes import check, notes, outcome


def test_thirteen_frees_with_one_cause_are_one_finding():
    body = [*(f"%b{i} = alloc" for i in range(14)), *(f"free %b{i}" for i in range(14))]
    (finding,) = check("\n".join(body)).findings
    assert (
        finding.message
        == "%b0 is freed while the newer %b13 is still live above it (and 12 more frees like it)"
    )
    assert finding.location.text.startswith("memref.dealloc %b0")
    assert finding.allocation.text.startswith("%b0 = memref.alloc")
    assert sum(note.startswith("likewise") for note in notes(finding)) == 12


def test_unrelated_faults_are_separate_findings_in_the_order_of_a_run():
    pair = "%{0} = alloc\n%{1} = alloc\nfree %{0}\nfree %{1}\n"
    report = check(pair.format("a", "b") + pair.format("c", "d"))
    assert [finding.message[:2] for finding in report.findings] == ["%a", "%c"]


def test_a_free_of_the_wrong_buffer_does_not_put_every_later_one_out_of_order():
    assert (
        outcome(check("%a = alloc\n%b = alloc\n%c = alloc\nfree %in\nfree %b\nfree %a"))
        == "invalid-free leak"
    )


def test_many_uses_of_one_freed_buffer_are_one_finding():
    (finding,) = check("%a = alloc\nfree %a\n" + "use %a\n" * 30).findings
    assert finding.message.endswith("(and 29 more uses like it)")
    assert notes(finding)[-1] == "and 13 more"


def test_buffers_from_one_site_are_told_apart_by_their_calls():
    make = "func.func private @make() -> T {\n%new = alloc\nreturn %new : T\n}"
    (finding,) = check(
        "%a = func.call @make() : () -> T\n%b = func.call @make() : () -> T\nfree %a\nfree %b", make
    ).findings
    assert finding.message == "%new is freed while another %new, allocated later, is still live above it"
    first, alias, second = notes(finding)
    line = finding.location.line
    assert first == f"%new is allocated here, in the call of @make (line {line - 2})"
    assert alias == "%a aliases it from here"
    assert second == f"%new is allocated here, after it, in the call of @make (line {line - 1})"


def test_the_path_names_only_the_arguments_that_matter():
    (finding,) = check("%a = alloc\nscf.if %f {\nuse %a\n}\nscf.if %g {\nfree %a\n}").findings
    assert "path: when %g is false" in notes(finding)


def test_every_finding_is_reported():
    report = check("\n".join(f"%a{i} = alloc\nfree %a{i}\nfree %a{i}" for i in range(25)))
    assert outcome(report).split() == ["double-free"] * 25


def test_many_gaps_of_one_op_hide_no_other_op():
    report = check('"other.common"() : () -> ()\n' * 13 + '"other.rare"() : () -> ()')
    assert [gap.op for gap in report.gaps] == ["other.common"] * 11 + ["other.rare"]
    assert "3 more" in report.gaps[10].message
