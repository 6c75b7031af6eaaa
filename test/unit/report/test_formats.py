import base64
import json
import re
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

import click
import jsonschema
import pytest
from helpers.product import CHAIN, cli, write

from mlirguard.report import github, html, junit, markdown, sarif, text
from mlirguard.report import json as json_report
from mlirguard.report.outcome import Outcome, Standing
from mlirguard.results import Finding, Gap, GapKind, Location, Note, Result, Rule, Stage, Verdict

NASTY = '<script>&"x"</script> | `a` [b](c) {0} %0A,\n::error::no \x1b[31m'
SCHEMA = json.loads(Path(json_report.__file__).with_name("report.schema.json").read_text())


@pytest.fixture
def outcome():
    place = Location(NASTY, 3, 1, NASTY)
    finding = Finding(
        Rule.LEAK,
        Stage.STATIC,
        NASTY,
        place,
        (Note(NASTY, place),),
        pass_name=NASTY,
        diff=NASTY,
        input_kind="exact",
    )
    failed = Result(NASTY, NASTY, NASTY, Verdict.FAIL, findings=[finding], notes=[NASTY])
    unknown = Result("u.mlir", "f", "p", Verdict.UNKNOWN, gaps=[Gap(GapKind.UNKNOWN_OP, NASTY, "my.op")])
    passed = Result("p.mlir", "f", "p", Verdict.PASS, assumptions=["no alias"], values="tested")
    standings = [*Outcome.of([failed, unknown, passed]).standings, Standing(failed, Verdict.PASS, [0])]
    return Outcome(standings, True, [NASTY])


def test_json_fits_its_schema_and_reads_back(outcome):
    written = json_report.render(outcome)
    jsonschema.validate(json.loads(written), SCHEMA)
    assert json_report.parse(written, "report.json") == outcome


@pytest.mark.parametrize(("verdict", "gaps"), [(Verdict.UNKNOWN, 1), (Verdict.ERROR, 0)])
def test_a_report_from_before_gaps_keeps_its_reasons(verdict, gaps):
    document = json.loads(json_report.render(Outcome.of([Result("m.mlir", verdict=verdict)])))
    (written,) = document["results"]
    written["reasons"] = ["why"]
    del written["gaps"], written["assumptions"], written["values"]
    result = json_report.parse(json.dumps(document), "old.json").standings[0].result
    assert (result.reasons, len(result.gaps), result.values) == (["why"], gaps, None)


def test_a_pass_lists_its_assumptions(outcome):
    assert "assumes  no alias" in text.render_result(outcome.standings[2].result)


def test_junit_shows_unknown_as_an_error_and_known_as_skipped(outcome):
    root = ElementTree.fromstring(junit.render(outcome))
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == ["4", "1", "1", "1"]
    assert root.find(".//failure").get("message") == text.printable(NASTY)


def test_sarif_has_every_rule_and_no_link_from_the_users_text(outcome):
    (run,) = json.loads(sarif.render(outcome))["runs"]
    assert {rule["id"] for rule in run["tool"]["driver"]["rules"]} == {*Rule, "unchecked"}
    assert [(r["ruleId"], r.get("baselineState")) for r in run["results"]] == [
        ("leak", "new"),
        ("unchecked", "new"),
    ]
    first = run["results"][0]
    assert r"\[b\](c) {{0}}" in first["message"]["text"]
    assert re.fullmatch(r"[\w%/.-]+", first["locations"][0]["physicalLocation"]["artifactLocation"]["uri"])


def test_junit_names_no_two_cases_alike():
    results = [Result("m.mlir", "f", pipeline) for pipeline in ("a", "b", "a")]
    cases = ElementTree.fromstring(junit.render(Outcome.of(results))).iter("testcase")
    assert sorted(case.get("name") for case in cases) == ["f [a]", "f [a] #2", "f [b]"]


def test_code_scanning_gets_paths_from_the_root_and_fingerprints_that_last(tmp_path, monkeypatch):
    (tmp_path / ".git").mkdir()
    monkeypatch.chdir(write(tmp_path, "tests/m.mlir", "").parent)

    def leaks(*places):
        findings = [Finding(Rule.LEAK, Stage.STATIC, "", Location("m.mlir", n, 1, s)) for n, s in places]
        return Outcome.of([Result("m.mlir", "f", verdict=Verdict.FAIL, findings=findings)])

    (before,), (after,) = (
        json.loads(sarif.render(outcome))["runs"]
        for outcome in (leaks((1, "%a = alloc")), leaks((5, "  %b = alloc"), (6, "%c = alloc")))
    )
    old, moved, new = (result["partialFingerprints"] for result in before["results"] + after["results"])
    assert old == moved != new
    assert all(r["fullDescription"]["text"] and r["help"]["text"] for r in before["tool"]["driver"]["rules"])
    assert (
        before["results"][0]["locations"][0]["physicalLocation"]["artifactLocation"]["uri"] == "tests/m.mlir"
    )
    assert github.render(leaks((1, ""))).startswith("::error file=tests/m.mlir,")


def test_the_text_report_starts_no_workflow_command(outcome):
    outcome.gone.append("##[error]no")
    assert not re.search(r"(?m)^\s*::|##\[", click.unstyle("\n".join(text.render_gate(outcome))))


def test_the_users_text_starts_no_workflow_command(outcome):
    lines = github.render(outcome).splitlines()
    assert len(lines) == 2
    assert all(re.match(r"::error file=[^:,]+,line=\d+,col=\d+,title=[\w -]+::", line) for line in lines)


def test_the_users_text_stays_in_its_cell(outcome):
    rows = [line for line in markdown.render(outcome).splitlines() if line.startswith("|")]
    assert [len(re.findall(r"(?<!\\)\|", row)) for row in rows] == [7] * 4
    assert "<script>" not in re.sub(r"`` .*? ``", "", markdown.render(outcome))


def test_the_users_text_does_not_steer_the_terminal(outcome):
    assert "no \x1b" not in text.render_result(outcome.standings[0].result)


def tags_of(page):
    found = []
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: found.append((tag, dict(attributes)))
    parser.feed(page)
    return found


def test_the_users_text_makes_no_element(outcome):
    page = html.render(outcome)
    assert "script" not in {tag for tag, _ in tags_of(page)}
    assert "&lt;script&gt;" in page


def test_a_real_check_writes_every_report(tmp_path):
    write(tmp_path, "m.mlir", CHAIN)
    write(tmp_path, "wrong.txt", CHAIN.replace("linalg.mul", "linalg.max"))
    write(
        tmp_path,
        "mlirguard.toml",
        'modules = "m.mlir"\n[[check]]\npipelines = "upstream"\n[[check]]\nagainst = "wrong.txt"\n',
    )
    flags = [word for kind in ("json", "junit", "sarif", "html") for word in (f"--{kind}", f"report.{kind}")]
    done = cli("gate", *flags, "--github", cwd=tmp_path, env={"GITHUB_STEP_SUMMARY": "summary.md"})
    assert "::error file=m.mlir,line=2,col=12,title=mlirguard lifo-order::" in done.stdout
    assert "buffer-deallocation-pipeline" in (tmp_path / "summary.md").read_text()
    jsonschema.validate(json.loads((tmp_path / "report.json").read_text()), SCHEMA)

    tags = tags_of((tmp_path / "report.html").read_text())
    assert all(
        a.get("href", "#").startswith("#") and a.get("src", "data:").startswith("data:") for _, a in tags
    )
    (picture,) = [attributes["src"] for tag, attributes in tags if tag == "img"]
    assert "%first" in base64.b64decode(picture.partition(",")[2]).decode()
    classes = {attributes.get("class") for _, attributes in tags}
    assert {"added", "wrong"} <= classes
