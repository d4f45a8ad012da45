"""A small project in a scratch folder, to run the binary named by $CREMA in."""

import os
import random
import re
import struct
import subprocess
import tempfile
import unittest
from pathlib import Path

CREMA = os.path.abspath(os.environ.get("CREMA", "build/crema"))
TIMEOUT_SECONDS = 60
LOG_PREFIX = re.compile(r"[IWEF]\d{4} \d\d:\d\d:\d\d\.\d{6} +\d+ \S+:\d+\] ")
NUMBER = r"-?\d[\d.]*(?:e[-+]\d+)?"
IMAGES, SIDE = 12, 4

NET = """\
name: "tiny"
layer { name: "data" type: "Data" top: "data" top: "label"
        data_param { source: "db" batch_size: 4 } transform_param { scale: 0.01 } }
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 4 kernel_size: 3 weight_filler { type: "xavier" } } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "fc" type: "InnerProduct" bottom: "conv" top: "fc"
        inner_product_param { num_output: 2 weight_filler { type: "xavier" } } }
layer { name: "accuracy" type: "Accuracy" bottom: "fc" bottom: "label" top: "accuracy"
        include { phase: TEST } include { stage: "watched" min_level: 1 } }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }
"""
SOLVER = {
    "net": '"net.prototxt"',
    "base_lr": 0.05,
    "lr_policy": '"fixed"',
    "momentum": 0.5,
    "random_seed": 1,
    "max_iter": 40,
    "snapshot_prefix": '"snap"',
}


def idx(shape, values):
    return struct.pack(f">{1 + len(shape)}I", 0x800 + len(shape), *shape) + bytes(values)


def images_and_labels():
    """An image's label tells which of its halves is the brighter."""
    rng = random.Random(0)
    labels = [index % 2 for index in range(IMAGES)]
    pixels = [
        rng.randrange(60) + 150 * (2 * row // SIDE == label)
        for label in labels
        for row in range(SIDE)
        for _ in range(SIDE)
    ]
    return idx((IMAGES, SIDE, SIDE), pixels), idx((IMAGES,), labels)


class ProjectTest(unittest.TestCase):
    """Each test starts with the files images, labels, net.prototxt, solver.prototxt and db."""

    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith("GLOG_")
        } | {"TERM": "xterm"}
        images, labels = images_and_labels()
        (self.root / "images").write_bytes(images)
        (self.root / "labels").write_bytes(labels)
        (self.root / "net.prototxt").write_text(NET)
        self.write_solver()
        self.log_of("convert_mnist_data", "images", "labels", "db")

    def write_solver(self, **changes):
        lines = [f"{field}: {value}\n" for field, value in (SOLVER | changes).items()]
        (self.root / "solver.prototxt").write_text("".join(lines))

    def read(self, name):
        return (self.root / name).read_bytes()

    def files(self, pattern):
        return sorted(path.name for path in self.root.glob(pattern))

    def start(self, *arguments, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        process = self.enterContext(
            subprocess.Popen([CREMA, *arguments], cwd=self.root, env=self.environment, **options)
        )
        self.addCleanup(process.kill)
        return process

    def run_crema(self, *arguments, status, **options):
        process = self.start(*arguments, **options)
        stdout, stderr = process.communicate(timeout=TIMEOUT_SECONDS)
        self.assertEqual(process.returncode, status, stderr)
        return stdout, stderr

    def log_of(self, *arguments):
        """The messages of a run that succeeds, and prints nothing but a log in Caffe's format."""
        stdout, stderr = self.run_crema(*arguments, status=0)
        self.assertEqual(stdout, "")
        for line in stderr.splitlines():
            self.assertTrue(LOG_PREFIX.match(line), line)
        return LOG_PREFIX.sub("", stderr)

    def train(self, *flags):
        return self.log_of("train", "--solver=solver.prototxt", *flags)

    def assert_refused(self, command, complaint, **options):
        _, stderr = self.run_crema(*command.split(), status=1, **options)
        self.assertIn(complaint, stderr.splitlines()[-1])

    def assert_lines(self, log, *lines):
        """These lines follow one another in the log, with any number in place of each `{}`."""
        pattern = re.escape("\n".join(lines)).replace(re.escape("{}"), NUMBER)
        self.assertRegex(log, f"(?m)^{pattern}$")
