"""bench/gpu_suite.py, on a folder of shell scripts that stand in for a build."""

import json
import subprocess
import sys
from pathlib import Path

SUITE = Path(__file__).parents[2] / "bench/gpu_suite.py"

COMMAND = """case "$*" in
  doctor*) echo '{"kernel": KERNEL}' ;;
  *fixed*) echo '{"step_ms": 7}' ;;
  *zipf*) exec sleep 60 ;;
  *) echo out of memory >&2; exit 1 ;;
esac"""
TESTS = """echo '<testsuites><testcase classname="A" name="good"/>
<testcase classname="A" name="idle" result="skipped"/></testsuites>' > "${2#*xml:}"
"""


def run_suite(folder, kernel):
    for name, text in ("hastu", COMMAND.replace("KERNEL", kernel)), ("ops_test", TESTS):
        (folder / name).write_text("#!/bin/sh\n" + text)
        (folder / name).chmod(0o755)
    words = [
        sys.executable,
        SUITE,
        ".",
        "--timeout=2",
        "--only",
        "train/*",
        "test/ops*",
        "torch/l*",
    ]
    return subprocess.run(words, cwd=folder, capture_output=True, text=True)


def test_records_every_outcome(tmp_path):
    assert "failed: train/zipf train/16k" in run_suite(tmp_path, '"sm90"').stderr
    jobs = json.loads((tmp_path / "gpu-suite.json").read_text())["jobs"]
    assert jobs["test/ops_test"]["result"] == {"passed": 1, "failed": [], "skipped": ["A.idle"]}
    assert jobs["train/fixed"]["result"] == {"step_ms": 7}
    assert jobs["train/zipf"]["status"] == "timeout"
    assert "out of memory" in jobs["train/16k"]["output"]
    assert jobs["torch/layer"]["status"] == "skipped"


def test_keeps_every_field_of_version_1(tmp_path):
    """The stored file is that version's record of the same stand-ins."""
    stored = json.loads((SUITE.parents[1] / "tests/stored/gpu_suite_1.json").read_text())
    run_suite(tmp_path, '"sm90"')
    written = json.loads((tmp_path / "gpu-suite.json").read_text())
    assert stored.keys() <= written.keys()
    for name in "format", "version", "machine":
        assert written[name] == stored[name]
    for name, job in stored["jobs"].items():
        assert job.keys() <= written["jobs"][name].keys()
        for field in "status", "result":
            assert written["jobs"][name].get(field) == job.get(field)


def test_refuses_a_machine_without_a_gpu(tmp_path):
    assert "no usable GPU" in run_suite(tmp_path, "null").stderr
    assert not (tmp_path / "gpu-suite.json").exists()
