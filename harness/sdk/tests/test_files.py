"""The Python and JavaScript packages name the files that a driver has read."""

import os
import sys
from pathlib import Path

import pytest
from client import Client

SDK = Path(__file__).parent.parent

PYTHON = {
    "driver.py": """
import early
import driftcheck
open("{folder}/weights").close()
open("{folder}/log", "w").close()
driver = driftcheck.Driver()
@driver.kernel("mine", "custom.load")
def load(call):
    import late
driver.serve()
""",
    "early.py": "",
    "late.py": "",
}
JAVASCRIPT = {
    "driver.mjs": """
import "./early.mjs";
import { readFileSync, writeFileSync } from "node:fs";
import { Driver } from "{sdk}/js/src/index.js";
readFileSync("{folder}/weights");
writeFileSync("{folder}/log", "");
const driver = new Driver();
driver.kernel("mine", "custom.load", async () => void (await import("./late.cjs")));
await driver.serve();
""",
    "early.mjs": "export const scale = 1;",
    "late.cjs": "",
}


@pytest.mark.parametrize(("program", "files"), [(sys.executable, PYTHON), ("node", JAVASCRIPT)])
def test_each_module_and_data_file_is_named_once_it_has_been_read(program, files, tmp_path):
    for name, text in {**files, "weights": ""}.items():
        text = text.replace("{folder}", str(tmp_path)).replace("{sdk}", SDK.as_uri())
        (tmp_path / name).write_text(text)
    main, early, late = files

    def own(lines):
        paths = [Path(line.removeprefix("file ")) for line in lines if line.startswith("file ")]
        return {path.name for path in paths if path.parent == tmp_path}

    env = {**os.environ, "PYTHONPATH": str(SDK / "python/src")}
    driver = Client([program, tmp_path / main], env)
    assert "feature files" in driver.greeting
    assert own(driver.greeting) == {main, early, "weights"}
    for expected in {late}, set():
        assert driver.run("mine custom.load")[0] == "ok"
        assert own(driver.file_lines) == expected
    assert driver.close()[0] == 0
