"""The image tools, and the manual's walk from a folder of images to a fine-tuned model."""

import os
import random
import re
import struct
import sys
import unittest
import xml.etree.ElementTree as ET

import cv2
import numpy as np

from manual import REPOSITORY, ManualTest

sys.path.append(str(REPOSITORY / "tests/faults"))
from formats import png  # noqa: E402


class ImagesTest(ManualTest):
    def write_image(self, name, colour, height=4, width=4, noise=0):
        rng = random.Random(name)
        rows = [
            [tuple(value + rng.randint(0, noise) for value in colour) for _ in range(width)]
            for _ in range(height)
        ]
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        (self.root / name).write_bytes(png(rows))

    def means(self, database):
        log = self.log_of("compute_image_mean", database)
        return [float(mean) for mean in re.findall(r"mean_value channel \[\d\]: (\S+)", log)]


class ConvertImageset(ImagesTest):
    def setUp(self):
        super().setUp()
        self.write_image("root/a.png", (10, 20, 30), 4, 6)
        self.write_image("root/b.png", (30, 40, 50), 6, 4)
        (self.root / "list").write_text("a.png 0\nb.png 1\n")

    def test_every_kind_of_database_holds_the_same_bgr_pixels(self):
        for index, flags in enumerate(("", "--backend=leveldb", "--encoded", "--encode_type=jpg")):
            sizes = ("--resize_width=5", "--resize_height=3")
            self.log_of("convert_imageset", *flags.split(), *sizes, "root", "list", f"db{index}")
            for got, want in zip(self.means(f"db{index}"), (40, 30, 20), strict=True):
                self.assertAlmostEqual(got, want, delta=2 if "jpg" in flags else 0)
        self.assertIn(b"00000001_b.png", self.read("db0/data.mdb"))

    def test_mixed_shapes_are_named(self):
        complaint = "list:2: b.png has shape (3, 6, 4), but the first image has (3, 4, 6)"
        self.assert_refused("convert_imageset --check_size root list out", complaint)
        self.assertIn(complaint, self.log_of("convert_imageset", "root", "list", "out"))
        self.assert_refused("compute_image_mean out", 'record "00000001_b.png": has shape')

    def test_a_missing_image_is_an_error_unless_it_is_skipped(self):
        (self.root / "list").write_text("a.png 0\ngone.png 1\n")
        self.assert_refused("convert_imageset root list out", "list:2: root/gone.png: cannot open")
        self.assert_refused("convert_imageset --skip_bad nowhere list out", "none of the images")
        self.assertEqual(self.files("out") + self.files(".crema*"), [])
        self.log_of("convert_imageset", "--skip_bad", "--gray", "root", "list", "out")
        self.assertEqual(len(self.means("out")), 1)

    def test_an_interrupted_conversion_leaves_nothing(self):
        os.mkfifo(self.root / "root/slow.png")
        (self.root / "list").write_text("slow.png 0\n")
        process = self.start("convert_imageset", "root", "list", "out")
        with (self.root / "root/slow.png").open("wb") as pipe:  # It waits for the reader.
            process.terminate()
            pipe.write(self.read("root/a.png"))
        self.assertEqual(process.wait(), 1)
        self.assertEqual(self.files("out") + self.files(".crema*"), [])

    def test_colour_images_for_grey_weights_name_the_switch(self):
        self.train()
        self.log_of(
            "convert_imageset", "--resize_width=4", "--resize_height=4", "root", "list", "colour"
        )
        net = self.read("net.prototxt").replace(b'"db"', b'"colour"')
        (self.root / "net.prototxt").write_bytes(net)
        self.assert_refused("test net.prototxt --weights=snap_iter_40.caffemodel", "--gray")

    def test_class_folders_keep_the_numbers_of_a_file_of_labels(self):
        self.write_image("val/dog/deep/1.PNG", (1, 2, 3))
        (self.root / "val/dog/notes.txt").write_text("")
        (self.root / "names").write_bytes(b"cat\r\ndog\r\n")
        log = self.log_of("convert_imageset", "--labels=names", "val", "out")
        self.assertIn("leaving out 1 files", log)
        self.assertEqual(self.read("out/labels.txt"), b"cat\ndog\n")
        self.assertIn(bytes([1] * 16 + [40, 1]), self.read("out/data.mdb"))
        self.write_image("val/fox/1.png", (1, 2, 3))
        self.assert_refused("convert_imageset --labels=names val other", "val/fox: is not a class")

    def test_class_names_match_in_either_normal_form_and_may_be_a_hash(self):
        self.write_image("val/cafe\u0301/1.png", (1, 1, 1))
        self.write_image("val/#/1.png", (2, 2, 2))
        (self.root / "names").write_text("# classes\ntea\n#\ncaf\xe9\n", "utf-8")
        self.log_of("convert_imageset", "--labels=names", "val", "out")
        self.assertEqual(self.read("out/labels.txt").decode(), 'tea\n"#"\ncaf\xe9\n')
        for value, label in (1, 2), (2, 1):
            self.assertIn(bytes([value] * 16 + [40, label]), self.read("out/data.mdb"))

    def test_class_folders_take_every_format(self):
        (self.root / "all/one").mkdir(parents=True)
        extensions = ["jpg", "png", "bmp", "tif", "TIFF", "webp", "ppm", "pgm", "pbm"]
        for extension in extensions:
            white = np.full((4, 4, 1 if extension in ("pgm", "pbm") else 3), 255, np.uint8)
            cv2.imwrite(str(self.root / f"all/one/a.{extension}"), white)
        self.assertIn("Wrote 9 of 9", self.log_of("convert_imageset", "--encoded", "all", "out"))
        self.assertEqual(self.means("out"), [255] * 3)

    def test_a_list_with_no_labels_converts_with_a_warning(self):
        (self.root / "list").write_text("a.png\n")
        self.assertIn("list: has no labels", self.log_of("convert_imageset", "root", "list", "out"))
        self.assertIn(bytes([10] * 24 + [40, 0]), self.read("out/data.mdb"))


class OtherTools(ImagesTest):
    def test_convert_cifar_data_keeps_the_planes_in_order(self):
        record = bytes([3]) + bytes([1] * 1024 + [2] * 1024 + [3] * 1024)
        for name in [f"data_batch_{i}" for i in range(1, 6)] + ["test_batch"]:
            (self.root / f"{name}.bin").write_bytes(2 * record)
        self.log_of("convert_cifar_data", ".", "out", "lmdb")
        self.assertEqual(self.means("out/cifar10_train_lmdb"), [1, 2, 3])
        self.assertIn(b"00009", self.read("out/cifar10_train_lmdb/data.mdb"))
        (self.root / "test_batch.bin").write_bytes(record[:-1])
        self.assert_refused("convert_cifar_data . other lmdb", "test_batch.bin: is not a batch")

    def test_extract_features_writes_a_record_for_each_sample(self):
        self.train()
        start = "extract_features snap_iter_40.caffemodel net.prototxt"
        self.log_of(*f"{start} conv,label maps,own_labels 3 lmdb".split())
        self.assertEqual(len(self.means("maps")), 4)
        self.assertEqual(self.means("own_labels"), [0.5])
        self.assertIn(b"0000000011", self.read("maps/data.mdb"))
        self.assertIn(struct.pack("<f", 1), self.read("own_labels/data.mdb"))
        self.assert_refused(f"{start} conv1 out 1 lmdb", 'did you mean "conv"?')


class Manual(ImagesTest):
    def test_the_commands_of_training_md_fine_tune_a_model(self):
        colours = {
            "photos/{}/cat": (150, 30, 30),
            "photos/{}/dog": (30, 150, 30),
            "photos/{}/fox": (30, 30, 150),
            "flowers/{}/iris": (100, 30, 150),
            "flowers/{}/rose": (150, 100, 30),
        }
        for folder, colour in colours.items():
            for part, count in (("train", 8), ("val", 3)):
                for i in range(count):
                    self.write_image(f"{folder.format(part)}/{i}.png", colour, 9 + i, 12, noise=99)
        # test_zoo_weights.py runs the rest, with a stand-in for the download.
        done = self.follow("docs/training.md", without="6. Start from ImageNet's weights")
        self.assertEqual(re.findall(r"\] accuracy = (\S+)", done.stderr), ["1", "1"])
        self.assertRegex(done.stdout, r"(?m)^ +1 +0 +3 +0  dog$")
        self.assertIn("test accuracy", "".join(ET.fromstring(self.read("curve.svg")).itertext()))


if __name__ == "__main__":
    unittest.main()
