"""The recipes' data scripts, and scripts/recipe on a few made-up images and verses."""

import gzip
import json
import re
import shutil
import subprocess
import sys
import unittest
import xml.etree.ElementTree as ET
from pathlib import Path

import cv2
import h5py
import numpy as np

from manual import REPOSITORY, ManualTest
from project import CREMA, idx

VERSE = "In the beginning was a caf\xe9.\n"


class RecipesTest(ManualTest):
    def setUp(self):
        """An item of class n is a bar, n + 5 pixels high."""
        super().setUp()
        for folder in ("models", "scripts"):
            shutil.copytree(REPOSITORY / folder, self.root / folder)
        bars = np.zeros((10, 28, 28), np.uint8)
        for label, bar in enumerate(bars):
            bar[4 : label + 9, 4:24] = 255
        for part in ("train", "t10k"):
            for name, values in (("images-idx3", bars), ("labels-idx1", np.arange(10, dtype="u1"))):
                content = gzip.compress(idx(values.shape, values.tobytes()))
                (self.root / f"{part}-{name}-ubyte.gz").write_bytes(content)
        (self.root / "bible").write_text(f"#!/bin/sh\nyes 'Ge1:1 {VERSE[:-7]}' | head -n 7000\n")
        (self.root / "bible").chmod(0o755)
        self.environment |= {"CREMA": CREMA, "PYTHON": sys.executable, "FASHION_MNIST": "."}
        self.environment["PATH"] = f"{self.root}:{self.environment['PATH']}"

    def call(self, line, status=0):
        command = [sys.executable] * line.startswith("models/") + line.split()
        done = subprocess.run(
            command, cwd=self.root, env=self.environment, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, status, done.stderr[-2000:])
        return done.stdout + done.stderr

    def edit(self, name, *changes):
        text = self.read(name).decode()
        for pattern, replacement in changes:
            text = re.sub(pattern, replacement, text)
        (self.root / name).write_text(text)

    def shorten(self, name, steps):
        """Every batch is all of the images, unshifted, and the rate needs no warm-up."""
        self.edit(
            f"models/{name}/train_val.prototxt",
            (r"batch_size: \d+", "batch_size: 10"),
            (r"max_shift: \d+", "max_shift: 0"),
        )
        self.edit(
            f"models/{name}/solver.prototxt",
            (r"(max_iter|test_interval): \d+", rf"\1: {steps}"),
            (r"base_lr: .*", "base_lr: 0.002"),
            (r"(warmup_iter|test_iter|display|average_loss): \d+", r"\1: 1"),
        )

    def test_each_recipe_goes_from_its_data_to_a_curve(self):
        self.edit("models/fashion_scenes.py", (r"default=\d+000,", "default=5,"))
        names = re.findall(r"scripts/recipe (\w+)", self.call("models/zoo.py list"))
        self.assertEqual(len(names), 6)
        for name in names:
            with self.subTest(name):
                self.shorten(name, 10)
                said = self.call(f"scripts/recipe {name} --threads=1")
                self.assertRegex(said, r"(?m)^Iteration 10, \d+ s: (accuracy|detection_eval) = ")
                log = self.read(f"snapshots/{name}.log").decode()
                losses = [float(loss) for loss in re.findall(r"iters\), loss = (\S+)", log)]
                self.assertLess(losses[-1], losses[0])
                curve = ET.fromstring(self.read(f"snapshots/{name}.svg"))
                self.assertIn("loss", "".join(curve.itertext()))

    def test_the_commands_of_detection_md_train_and_run_a_detector(self):
        self.shorten("fashion_ssd", 10)
        shorter = {"scenes.py": "scenes.py --items=. --train=10 --test=10", "_1500": "_10"}
        stdout, stderr = self.follow("docs/detection.md", replacing=shorter)
        self.assertRegex(stderr, r"Test net output #0: detection_eval = 0\.\d+")
        stems = [f"{index:06}" for index in range(10)]
        self.assertEqual([Path(entry["image"]).stem for entry in json.loads(stdout)], stems)
        self.assertEqual(self.files("boxes/*"), [f"{stem}.png" for stem in stems])

    def test_a_seed_has_files_of_its_own(self):
        self.shorten("fashion_mnist", 1)
        weights = {}
        for flag, stem in (("", ""), ("--seed=1", "_seed1"), ("--seed=2", "_seed2")):
            self.call(f"scripts/recipe fashion_mnist {flag}")
            weights[flag] = self.read(f"snapshots/fashion_mnist{stem}_iter_1.caffemodel")
        self.assertTrue(weights[""] == weights["--seed=1"] != weights["--seed=2"])

    def test_mistakes_are_errors(self):
        self.assertIn("Usage", self.call("scripts/recipe vgg16", status=1))
        self.assertIn("--seed=N", self.call("scripts/recipe kjv_lstm --seed=x", status=1))
        said = self.call("scripts/recipe fashion_mnist --weights=gone", status=1)
        self.assertIn("gone: cannot open", said)
        self.assertEqual(self.files("snapshots/*.svg"), [])

    def test_masks_fill_the_boxes_of_the_same_scenes(self):
        for folder in ("boxes", "masks --masks"):
            self.call(f"models/fashion_scenes.py {folder} --items=. --train=4 --test=1")
        classes = re.findall(r'"(\w+)"', self.read("boxes/labelmap.prototxt").decode())
        for line in self.read("masks/train.txt").decode().splitlines():
            image, mask = line.split()
            self.assertEqual(self.read(f"masks/{image}"), self.read(f"boxes/{image}"))
            expected = np.zeros((96, 96), np.uint8)
            for item in ET.parse(self.root / "boxes" / mask.replace("png", "xml")).iter("object"):
                left, top, right, bottom = (int(corner.text) for corner in item.find("bndbox"))
                expected[top:bottom, left:right] = classes.index(item.findtext("name"))
            got = cv2.imread(str(self.root / "masks" / mask), cv2.IMREAD_UNCHANGED)
            self.assertTrue(np.all((got == expected) | (got == 0)))
            # Resizing rounds the bars' corners.
            self.assertGreater(np.count_nonzero(got), 0.97 * np.count_nonzero(expected))

    def test_streams_spell_the_text_however_it_is_saved(self):
        text = "".join(f"{number} {VERSE}" for number in range(5000))
        codes = text.replace("\xe9", "?").encode()
        for encoding, newline in (("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")):
            (self.root / "text").write_text(text, encoding, newline=newline)
            said = self.call("models/text_streams.py text streams")
            self.assertIn("text: 5,000 characters outside ASCII", said)
            for part, want in (("train", codes[:-65537]), ("test", codes[-65537:])):
                with h5py.File(self.root / f"streams/{part}.h5") as file:
                    data, label, cont = (file[name][:].T for name in ("data", "label", "cont"))
                self.assertEqual(data.shape, (32, (len(want) - 1) // 32))
                self.assertEqual(data.tobytes(), want[: data.size])
                self.assertEqual(label.tobytes(), want[1 : data.size + 1])
                self.assertEqual(np.argwhere(cont == 0).tolist(), [[i, 0] for i in range(32)])

    def test_a_short_or_binary_text_is_refused(self):
        (self.root / "text").write_text("Amen.")
        self.assertIn("text: has 5 characters", self.call("models/text_streams.py text", status=1))
        self.assertIn("images: is not a text", self.call("models/text_streams.py images", status=1))
        self.assertEqual(self.files("data"), [])


if __name__ == "__main__":
    unittest.main()
