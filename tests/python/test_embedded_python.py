"""Python layers in the native command, which starts the python3 on the PATH when it meets one."""

import json
import os
import shutil
import signal
import subprocess
import sys
import unittest
from pathlib import Path

from project import NET, TIMEOUT_SECONDS, ProjectTest

HERE = Path(__file__).resolve().parent


class EmbeddedPythonTest(ProjectTest):
    def setUp(self):
        super().setUp()
        self.environment["PATH"] = str(Path(sys.executable).parent)
        self.environment["PYTHONPATH"] = str(HERE)
        self.environment["PYTHONDONTWRITEBYTECODE"] = "1"
        self.environment.pop("PYTHONUNBUFFERED", None)

    def use(self, layer, param_str=""):
        settings = f'module: "own_layers" layer: "{layer}" param_str: "{param_str}"'
        text = NET.replace('type: "ReLU"', f'type: "Python" python_param {{ {settings} }}')
        (self.root / "net.prototxt").write_text(text)

    def losses(self):
        return [float(line.split()[-1]) for line in self.train().splitlines() if ", loss =" in line]

    def test_it_trains_as_the_built_in_layer_does(self):
        self.write_solver(display=10)
        want = self.losses()
        self.use("Rectifier")
        got = self.losses()
        self.assertEqual(len(got), 5)
        for each, wanted in zip(got, want, strict=True):
            self.assertAlmostEqual(each / wanted, 1, places=3)

    def test_it_knows_its_rank(self):
        self.use("Ranked")
        build = Path(os.environ.get("CREMA_BUILD", "build")).resolve()
        self.environment["CREMA_CUDA_MODULE"] = str(build / "tests/gpu/libtest_device.so")
        self.train("--gpu=all")
        self.assertEqual(self.files("rank_*_of_2"), ["rank_0_of_2", "rank_1_of_2"])

    def test_a_module_may_be_in_the_working_directory(self):
        self.use("Rectifier")
        del self.environment["PYTHONPATH"]
        self.assert_refused("train solver.prototxt", 'module "own_layers" cannot be imported')
        shutil.copy(HERE / "own_layers.py", self.root)
        self.assertIn("Optimization Done.", self.train())

    def test_it_has_the_users_environment_and_loses_no_output(self):
        self.use("Talkative")
        for name in [name for name in self.environment if name.startswith(("LANG", "LC_"))]:
            del self.environment[name]
        stdout, _ = self.run_crema("train", "solver.prototxt", status=0, encoding="utf-8")
        self.assertEqual(stdout, f"größe {sys.prefix}\nthe end")
        self.assertEqual(self.read("notes"), b"never closed")

    def test_a_line_is_out_at_once_and_ctrl_c_still_ends_the_command(self):
        self.use("Waiting")
        process = self.start(
            "time",
            "net.prototxt",
            stdin=subprocess.PIPE,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
        )
        self.assertEqual(process.stdout.readline(), "waiting\n")
        process.send_signal(signal.SIGINT)
        self.assertEqual(process.wait(TIMEOUT_SECONDS), -signal.SIGINT)

    def test_an_exception_ends_the_run_and_says_where_it_was_raised(self):
        for method in "setup", "forward", "backward":
            with self.subTest(method):
                self.use("Failing", method)
                _, stderr = self.run_crema("train", "solver.prototxt", status=1)
                subject = 'net.prototxt:6: layer "relu"'
                self.assertIn(f"{subject}: {method} raised ZeroDivisionError: of its own", stderr)
                self.assertRegex(stderr, r"own_layers.py\D+\d+")

    def test_describe_gives_the_shapes_if_it_can(self):
        for method, shape in ("forward", [4, 4, 2, 2]), ("setup", None):
            self.use("Failing", method)
            stdout, _ = self.run_crema("describe", "net.prototxt", "--json", status=0)
            self.assertEqual(json.loads(stdout)["layers"][2]["tops"], {"conv": shape})

    def test_it_says_what_is_missing(self):
        self.use("Rectifier")
        subject = 'net.prototxt:6: layer "relu": type "Python" is not available: '
        self.environment["PATH"] = str(self.root)
        self.assert_refused("train solver.prototxt", subject + "cannot run python3: No such file")
        # The same Python, outside its environment and without its site's packages.
        python = self.root / "python3"
        python.write_text(f'#!/bin/sh\nexec {os.path.realpath(sys.executable)} -S "$@"\n')
        python.chmod(0o755)
        self.assert_refused(
            "train solver.prototxt",
            subject + "python3 cannot import crema's `caffe` package "
            "(ModuleNotFoundError: No module named 'numpy'); install it with pip",
        )


if __name__ == "__main__":
    unittest.main()
