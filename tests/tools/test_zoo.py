"""The zoo is what its generator writes, has its papers' sizes, and trains."""

import json
import re
import subprocess
import sys
import unittest
from pathlib import Path

import cv2
import h5py
import numpy as np

from project import ProjectTest

ZOO = Path(__file__).resolve().parents[2] / "models"
PARAMETERS = {
    "lenet": 61_706,
    "fashion_mnist": 421_738,
    "resnet20": 269_722,
    "alexnet": 60_965_224,
    "vgg16": 138_357_544,
    "googlenet": 6_998_552,
    "resnet18": 11_689_512,
    "resnet50": 25_557_032,
    "mobilenet_v1": 4_231_976,
    "mobilenet_v2": 3_504_872,
    "squeezenet": 1_248_424,
    "unet3d": 19_069_955,
    "char_lstm": 4_251_450,
    "fashion_ssd": 536_432,
    "fashion_resnet20": 269_434,
    "fashion_mobilenet_v2": 700_202,
    "fashion_unet": 482_795,
    "kjv_lstm": 332_928,
    "resnet18_finetune": 11_177_538,
}


class ZooTest(ProjectTest):
    def test_the_files_are_the_generators(self):
        subprocess.run([sys.executable, "-B", ZOO / "generate.py", self.root / "zoo"], check=True)
        written, committed = (
            {
                str(path.relative_to(folder)): path.read_text()
                for path in folder.glob("*/*.prototxt")
            }
            for folder in (self.root / "zoo", ZOO)
        )
        self.assertEqual(len(written), 3 * len(PARAMETERS))
        self.assertEqual(written, committed)

    def test_parameters_are_the_papers_and_the_readmes(self):
        readme = (ZOO / "README.md").read_text()
        for name, count in PARAMETERS.items():
            stdout, _ = self.run_crema(
                "describe", "--json", ZOO / name / "deploy.prototxt", status=0
            )
            self.assertEqual(json.loads(stdout)["parameters"], count, name)
            self.assertRegex(readme, rf"\| `{name}` \|.*\| {count:,} \|")

    def test_the_list_has_every_net_and_agrees_with_the_readme(self):
        listed = subprocess.check_output([sys.executable, "-B", ZOO / "zoo.py", "list"], text=True)
        weights = dict(line.split(maxsplit=1) for line in listed.splitlines())
        self.assertEqual(weights.keys(), PARAMETERS.keys())
        readme = (ZOO / "README.md").read_text()
        for name, text in weights.items():
            cell = re.search(rf"(?m)^\| `{name}` \|.*\| (.*) \|$", readme)[1]
            self.assertEqual(cell == "Neither", text.startswith("no "), name)
            self.assertEqual("#imagenet-weights" in cell, "fetch" in text, name)
            self.assertEqual("#recipes" in cell, "scripts/recipe" in text, name)

    def write_data(self):
        random = np.random.default_rng(0)
        (self.root / "list").write_text("a.png 0\nb.png 1\n")
        for name in ("a.png", "b.png"):
            cv2.imwrite(str(self.root / name), random.integers(0, 255, (40, 40, 3), np.uint8))
        for dataset, side in (
            ("mnist", 28),
            ("fashion_mnist", 28),
            ("cifar10", 32),
            ("imagenet", 256),
        ):
            flags = [f"--resize_width={side}", f"--resize_height={side}", f"--gray={side == 28}"]
            for part in ("train", "test"):
                self.log_of("convert_imageset", *flags, ".", "list", f"data/{dataset}/{part}_lmdb")
        (self.root / "boxes").write_text("a.png a.txt\n")
        (self.root / "a.txt").write_text("1 5 5 20 20\n")
        (self.root / "map").write_text('item { name: "bag" label: 1 }')
        flags = ["--anno_type=detection", "--label_type=txt", "--label_map_file=map"]
        for part in ("train", "test"):
            self.log_of("convert_annoset", *flags, ".", "boxes", f"data/fashion_scenes/{part}_lmdb")
        characters = random.integers(0, 49, (4, 3))
        arrays = {
            "unet3d": {
                "data": random.normal(size=(1, 3, 92, 92, 92)),
                "label": np.ones((1, 4, 4, 4)),
            },
            "char_lstm": {"data": characters, "cont": np.ones((4, 3)), "label": characters},
        }
        for name, datasets in arrays.items():
            (self.root / "data" / name).mkdir()
            with h5py.File(self.root / "data" / name / "rows.h5", "w") as file:
                file.update(datasets)
            for part in ("train", "test"):
                (self.root / "data" / name / f"{part}.txt").write_text("rows.h5\n")

    def test_each_takes_a_training_step(self):
        self.write_data()
        # test_zoo_recipes.py and test_zoo_weights.py train these, on their own data.
        for name in sorted(PARAMETERS.keys() - {"fashion_unet", "kjv_lstm", "resnet18_finetune"}):
            with self.subTest(name):
                (self.root / "models" / name).mkdir(parents=True)
                net = (ZOO / name / "train_val.prototxt").read_text()
                small = re.sub(r"batch_size: \d\d+", "batch_size: 2", net)
                (self.root / "models" / name / "train_val.prototxt").write_text(small)
                solver = (ZOO / name / "solver.prototxt").read_text()
                short = re.sub(r"(max_iter|iter_size): \d+", r"\1: 1", solver)
                (self.root / "solver.prototxt").write_text(short + "snapshot_after_train: false")
                log = self.train()
                self.assertRegex(log, r"Iteration 0 \(.*loss = \d")
                self.assertNotIn("weight_filler", log)


if __name__ == "__main__":
    unittest.main()
