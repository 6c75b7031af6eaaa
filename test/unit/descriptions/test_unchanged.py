"""Where only new faults count, a function that the passes left as it was has none."""

import json
import subprocess

from helpers.product import PROGRAM

MODULE = """// -----// IR Dump {} Tune (tune) //----- //
module {{
  func.func @tuned(%x: f32) {{
    %y = arith.addf %x, %x {{config = #my.tiles<{tiles}>}} : f32
    return
  }}
  func.func @own_op(%x: f32) -> f32 {{
    %y = "my.round"(%x) {{mode = #my.mode<{tiles}>}} : (f32) -> f32
    return %y : f32
  }}
  func.func @changed(%x: f32) -> f32 {{
    %y = arith.{op} %x, %x {{config = #my.tiles<{tiles}>}} : f32
    return %y : f32
  }}
}}

"""


def test_only_ignored_attributes_of_known_ops_may_differ(tmp_path):
    log = tmp_path / "log.txt"
    log.write_text(MODULE.format("Before", tiles=4, op="addf") + MODULE.format("After", tiles=8, op="mulf"))
    done = subprocess.run(
        [PROGRAM, "check", "--dumps", log, "--format", "json"], capture_output=True, check=False
    )
    verdicts = {result["entry"]: result["verdict"] for result in json.loads(done.stdout)["results"]}
    assert verdicts == {"tuned": "pass", "own_op": "unknown", "changed": "fail"}
