"""`repro` on a dispatch that an application made."""

import json

from tests import faulty_driver
from tests.support import coopcheck


def test_a_captured_fault_is_shrunk_and_leaves_the_applications_data_behind(client, tmp_path):
    change, results, out = faulty_driver.CHANGES["Exp"], tmp_path / "r.json", tmp_path / "out"
    driver = ("--driver", faulty_driver.manifest())
    setting = {faulty_driver.VARIABLE: change.setting}
    options = ("-o", tmp_path / "bug", "--workers=1", "--json", results, *driver)
    coopcheck("capture", *options, "--", *client.command("floats"), **setting)
    cases = json.loads(results.read_text("utf-8"))["cases"]
    [wrong] = (case["id"] for case in cases if case["verdict"] == "driver-fault")

    done = coopcheck("repro", results, wrong, "-o", out, *driver, **setting)
    assert done.returncode == 0, done.stderr
    assert "In the reproducer: floats.comp:9: error: Exp gives" in done.stdout
    assert "None of your data remains" in done.stdout
    assert not any(str(tmp_path.parent).encode() in path.read_bytes() for path in out.iterdir())
