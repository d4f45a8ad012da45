"""The runner of scripts/gpu-check, on checks that need no GPU."""

import json
import shutil
import subprocess
import sys
import tarfile
import tempfile
import time
import unittest
from pathlib import Path

CHECKS = """
from dataclasses import dataclass, field
from pathlib import Path

ROOT = Path(__file__).resolve().parent

@dataclass
class Check:
    name: str
    seconds: int
    command: list
    environment: dict = field(default_factory=dict)

def gpu_checks(logs):
    return [Check(name, seconds, ["sh", "-c", script]) for name, seconds, script in {checks!r}]

test_device_checks = gpu_checks
"""
# It leaves a grandchild, whose process id it notes.
LINGERS = "sleep 60 & echo $! > ../partial && mv ../partial ../pid; wait"


def wait_until(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.02)
    return condition()


class RunnerTest(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for name in ("check.py", "report.py"):
            shutil.copy(Path(__file__).parent / "check" / name, self.root)
        (self.root / "cases").mkdir()
        (self.root / "build.txt").write_text("first")
        self.command = [sys.executable, "-B", self.root / "check.py", "--output", self.root / "out"]

    def define(self, *checks):
        (self.root / "checks.py").write_text(CHECKS.format(checks=checks))

    def call(self, *options):
        return subprocess.run(
            [*self.command, *options], capture_output=True, text=True, check=False
        )

    def summaries(self):
        results = json.loads((self.root / "out/results.json").read_text())
        return {name: result["summary"] for name, result in results.items()}

    def assert_nothing_lingers(self):
        status = Path("/proc", (self.root / "pid").read_text().strip(), "cmdline")
        self.assertTrue(wait_until(lambda: not status.exists() or not status.read_text()))

    def test_a_kill_leaves_the_results_and_no_process_and_the_next_call_resumes(self):
        self.define(("first", 30, "echo once"), ("second", 30, LINGERS))
        with subprocess.Popen(self.command, stdout=subprocess.PIPE, text=True) as runner:
            self.assertIn("once", runner.stdout.readline())
            self.assertTrue(wait_until((self.root / "pid").exists))
            runner.kill()
        self.assert_nothing_lingers()
        self.assertEqual(self.summaries(), {"first": "once"})
        with tarfile.open(self.root / "out/logs.tar.gz") as logs:
            self.assertEqual(logs.extractfile("logs/first.log").read(), b"once\n")

        self.define(("first", 30, "echo twice"), ("second", 30, "echo done"))
        self.assertEqual(self.call().returncode, 0)
        self.assertEqual(self.summaries(), {"first": "once", "second": "done"})
        (self.root / "build.txt").write_text("second")
        self.call()
        self.assertEqual(self.summaries()["first"], "twice")

    def test_a_check_that_overruns_fails_and_the_rest_go_on(self):
        self.define(("slow", 1, LINGERS), ("quick", 30, "echo done"))
        self.assertEqual(self.call().returncode, 1)
        self.assert_nothing_lingers()
        self.assertEqual(self.summaries(), {"slow": "out of time", "quick": "done"})

    def test_what_does_not_fit_is_left_for_another_machine(self):
        self.define(("long", 500, "echo long"), ("short", 5, "echo $$"))
        self.assertEqual(self.call("--seconds=100").returncode, 2)
        earlier = self.summaries()
        self.assertEqual(list(earlier), ["short"])
        shutil.rmtree(self.root / "logs")
        self.assertEqual(self.call("--resume", self.root / "out/results.json").returncode, 0)
        self.assertEqual(self.summaries(), earlier | {"long": "long"})

    def test_a_speed_up_is_turned_off_under_a_name_of_its_own(self):
        self.define(("a", 30, "echo off: $CREMA_DISABLE"), ("b", 30, "false"))
        self.assertEqual(self.call("--only", "a", "--disable=graphs").returncode, 0)
        self.assertEqual(self.summaries(), {"a.without-graphs": "off: graphs"})

    def test_the_race_fails_below_its_target(self):
        for theirs, status in (("52 ms", 0), ("44 ms", 1)):
            self.define(
                ("time-resnet50-crema", 30, "echo 40 ms"),
                ("time-resnet50-torch-compiled", 30, f"echo {theirs}"),
            )
            self.assertEqual(self.call("--only", "*").returncode, status)


if __name__ == "__main__":
    unittest.main()
