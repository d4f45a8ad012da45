"""Fetching the zoo's weights, and fine-tuning them. A stand-in for Hugging Face has seeded weights,
whose logits record_timm.py took from timm."""

import json
import re
import shutil
import subprocess
import sys
import unittest
from pathlib import Path

import cv2
import numpy as np

from manual import ManualTest
from project import CREMA
from record_timm import ZOO, seeded_tensors

SEEDED = json.loads(Path(__file__).with_name("timm_seeded.json").read_text())
SHORTER = {"_iter_300": "_iter_20"}
STAND_INS = {
    "huggingface_hub.py": """
from pathlib import Path
def hf_hub_download(repository, name, revision):
    return Path("hub", repository, name).resolve(strict=True)
""",
    "safetensors/__init__.py": "",
    "safetensors/numpy.py": """
import numpy
def load_file(path):
    return dict(numpy.load(path))
""",
}


class WeightsTest(ManualTest):
    def setUp(self):
        super().setUp()
        shutil.copytree(ZOO, self.root / "models")
        self.sources = json.loads((ZOO / "sources.json").read_text())
        for net, recorded in SEEDED.items():
            self.sources[net]["logits"] = recorded["logits"]
        self.write("models/sources.json", json.dumps(self.sources))
        for name, text in STAND_INS.items():
            self.write(f"modules/{name}", text)
        names = {"id2label": {str(index): f"class {index}" for index in range(1000)}}
        self.write("hub/microsoft/resnet-50/config.json", json.dumps(names))
        self.environment |= {"PYTHONPATH": str(self.root / "modules"), "CREMA": CREMA}

    def write(self, name, text):
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_text(text)

    def publish(self, net, change=lambda tensors: None):
        tensors = seeded_tensors(SEEDED[net]["shapes"])
        change(tensors)
        folder = self.root / "hub" / self.sources[net]["repository"]
        folder.mkdir(parents=True, exist_ok=True)
        with (folder / "model.safetensors").open("wb") as file:
            np.savez(file, **tensors)

    def call(self, *command, status=0):
        done = subprocess.run(
            command, cwd=self.root, env=self.environment, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, status, done.stderr[-2000:])
        self.assertNotIn("Traceback", done.stderr)
        return done.stdout + done.stderr

    def script(self, line, status=0):
        return self.call(sys.executable, *f"models/{line}".split(), status=status)

    def test_converted_weights_give_the_logits_of_timm(self):
        for net in SEEDED:
            self.publish(net)
            self.assertIn("The logits are within", self.script(f"zoo.py fetch {net}"))
        self.assertEqual(
            self.files("*.caffemodel") + self.files(".crema*"),
            ["mobilenet_v2.caffemodel", "resnet18.caffemodel"],
        )

    def test_a_mismatch_is_an_error_that_leaves_the_earlier_file(self):
        self.write("resnet18.caffemodel", "earlier")
        self.publish("resnet18", lambda tensors: np.add.at(tensors["fc.bias"], 7, 0.01))
        for command in ("zoo.py fetch", "convert_timm.py"):
            said = self.script(f"{command} resnet18 --labels=names", status=1)
            self.assertRegex(said, "a logit is 0.01.* resnet18.caffemodel was not written")
        self.assertEqual(self.read("resnet18.caffemodel"), b"earlier")
        self.assertEqual(self.files(".crema*") + self.files("names"), [])

    def test_a_failed_download_and_a_missing_folder_are_named(self):
        said = self.script("zoo.py fetch vgg16", status=1)
        self.assertIn("cannot download model.safetensors from timm/vgg16.tv_in1k", said)
        said = self.script("zoo.py fetch vgg16 --output=gone/a", status=1)
        self.assertIn("there is no folder gone", said)
        self.assertEqual(self.files("*.caffemodel"), [])

    def test_only_convert_timm_goes_on_without_crema(self):
        self.publish("resnet18")
        self.script("zoo.py fetch resnet18 --output=checked")
        self.environment |= {"CREMA": "", "PATH": str(self.root / "nowhere")}
        self.assertIn("needs crema", self.script("zoo.py fetch resnet18", status=1))
        self.assertEqual(self.files("*.caffemodel"), [])
        said = self.script("convert_timm.py resnet18 --output=unchecked --labels=names")
        self.assertIn("written unchecked", said)
        self.assertTrue(self.read("unchecked") == self.read("checked"))
        self.assertEqual(self.read("names").splitlines()[999], b"class 999")

    def prepare_fine_tuning(self, *classes):
        self.publish("resnet18")
        random = np.random.default_rng(0)
        for channel, name in enumerate(classes):
            for part in ("train", "val"):
                image = random.integers(0, 60, (20, 30, 3), np.uint8)
                image[..., channel] += 190
                (self.root / "photos" / part / name).mkdir(parents=True)
                cv2.imwrite(str(self.root / "photos" / part / name / "a.png"), image)
        # A few steps on small crops are enough for plain colours.
        for name, changes in {
            "train_val": {"crop_size": 32, "batch_size": 6},
            "solver": {"max_iter": 20, "warmup_iter": 1},
        }.items():
            path = f"models/resnet18_finetune/{name}.prototxt"
            text = self.read(path).decode()
            for field, value in changes.items():
                text = re.sub(rf"{field}: \d+", f"{field}: {value}", text)
            self.write(path, text)

    def test_the_readmes_commands_fine_tune_resnet18(self):
        self.prepare_fine_tuning("cat", "dog")
        stdout, _ = self.follow("README.md", only="Train on my images", replacing=SHORTER)
        self.assertRegex(stdout, r"val/cat/a.png.*\n.*cat.*\n.*val/dog/a.png.*\n.*dog.*\n$")

    def test_the_commands_of_training_md_fine_tune_resnet18(self):
        self.prepare_fine_tuning("cat", "dog", "fox")
        printed = self.follow(
            "docs/training.md", only="6. Start from ImageNet's weights", replacing=SHORTER
        )
        said = "".join(printed)
        self.assertEqual(re.findall(r"\] accuracy = (\S+)", said), ["1"])
        self.assertRegex(said, r"\d.* \"?dog\"?\n")
        warnings = re.findall(r"(?m)^W\d{4} .*", said)
        self.assertEqual(len(warnings), 1, warnings)
        self.assertIn("classifier", warnings[0])


if __name__ == "__main__":
    unittest.main()
