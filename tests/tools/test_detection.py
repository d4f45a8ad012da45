"""Training, testing and running a detector from the command line."""

import json
import re
import unittest

import cv2
import h5py
import numpy as np

from annotated_files import AnnotatedTest
from small_detectors import DATA, EVALUATE, SSD, TESTS, ScenesTest


def average_precision(hits, objects, version):
    """As in the VOC challenge's development kit."""
    right = np.cumsum(hits)
    recall, precision = right / objects, right / np.arange(1, len(hits) + 1)
    if version == "11point":
        return np.mean([precision[10 * right >= t * objects].max(initial=0) for t in range(11)])
    if version == "MaxIntegral":
        precision = np.maximum.accumulate(precision[::-1])[::-1]
    return np.sum(np.diff(recall, prepend=0) * precision)


def class_precision(detections, labels, version, counts_difficult, sizes):
    """Each has the rows of one class. With the images' sizes, overlaps are in pixels."""
    hits, taken, pixel = [], set(), sizes is not None
    for row in detections[np.argsort(-detections[:, 2], kind="stable")]:
        own = np.flatnonzero(labels[:, 0] == row[0])
        boxes = np.r_[row[None, 3:], labels[own, 3:7]]
        if pixel:
            boxes = boxes.clip(0, 1) * np.tile(sizes[int(row[0])][::-1], 2)
        sides = np.minimum(boxes[0, 2:], boxes[1:, 2:]) - np.maximum(boxes[0, :2], boxes[1:, :2])
        shared, areas = (
            (sides + pixel).clip(0).prod(1),
            (boxes[:, 2:] - boxes[:, :2] + pixel).prod(1),
        )
        overlaps = shared / (areas[0] + areas[1:] - shared)
        best = own[overlaps.argmax()] if overlaps.max(initial=0) >= 0.5 else None
        if best is None or counts_difficult or not labels[best, 7]:
            hits.append(best is not None and best not in taken)
            taken.add(best)
    return average_precision(hits, np.sum(counts_difficult | (labels[:, 7] == 0)), version)


class MeanAveragePrecisionTest(AnnotatedTest):
    BATCHES, IMAGES = 4, 3

    def setUp(self):
        """Classes 1 and 2 have objects and detections, and class 3 has only objects."""
        super().setUp()
        shape = (self.BATCHES, 1, 12)
        low = self.random.uniform(0, 0.7, (*shape, 2))
        images, classes = (
            self.random.integers(0, self.IMAGES, shape),
            self.random.integers(1, 4, shape),
        )
        boxes = np.concatenate([low, low + self.random.uniform(0.1, 0.3, (*shape, 2))], -1)
        heads = np.stack([images, classes, 0 * classes], -1)
        self.labels = np.concatenate([heads, boxes, self.random.random((*shape, 1)) < 0.2], -1)
        self.detections = np.tile(self.labels[..., :7], (1, 1, 3, 1))
        self.detections[..., 1] = self.detections[..., 1].clip(1, 2)
        self.detections[..., 2] = self.random.random(self.detections.shape[:3])
        self.detections[..., 3:] += self.random.uniform(
            -0.045, 0.045, self.detections[..., 3:].shape
        )
        with h5py.File(self.root / "rows.h5", "w") as file:
            file.update({"out": self.detections, "label": self.labels})
        self.write("rows.txt", "rows.h5\n")

    def write_test_net(self, settings=""):
        data = 'top: ["out", "label"] hdf5_data_param { source: "rows.txt" batch_size: 1 }'
        evaluate = EVALUATE.replace("num_classes: 3", f"num_classes: 4 {settings}")
        self.write("test.prototxt", f'layer {{ name: "data" type: "HDF5Data" {data} }}\n{evaluate}')

    def rows_of(self, batches, label):
        rows = batches.copy()
        rows[..., 0] += self.IMAGES * np.arange(self.BATCHES)[:, None, None]
        return rows[rows[..., 1] == label]

    def test_against_the_voc_rules(self):
        sizes = self.random.integers(8, 60, (self.BATCHES * self.IMAGES, 2))
        self.write("sizes", "".join(f"name {height} {width}\n" for height, width in sizes))
        means = set()
        for version, difficult, sized in (
            ("11point", False, None),
            ("MaxIntegral", False, None),
            ("Integral", False, None),
            ("Integral", True, None),
            ("Integral", True, sizes),
        ):
            file = "" if sized is None else 'name_size_file: "sizes"'
            self.write_test_net(f"evaluate_difficult_gt: {int(difficult)} {file}")
            self.write_solver(
                **TESTS,
                test_net='"test.prototxt"',
                ap_version=f'"{version}"',
                show_per_class_result=1,
            )
            log = self.train()
            self.assert_lines(
                log,
                "Iteration 40, Testing net (#0)",
                "class1: {}",
                "class2: {}",
                "Missing true_pos for label: 3",
                "    Test net output #0: detection_eval = {}",
            )
            want = [
                class_precision(
                    self.rows_of(self.detections, c),
                    self.rows_of(self.labels, c),
                    version,
                    difficult,
                    sized,
                )
                for c in (1, 2)
            ]
            got = [
                float(value) for value in re.findall(r"(?:class\d:|detection_eval =) (\S+)", log)
            ]
            np.testing.assert_allclose(got, [*want, sum(want) / 3], 1e-5)
            means.add(got[2])
        self.assertEqual(len(means), 5)

    def test_it_can_choose_the_best_snapshot(self):
        self.write_test_net()
        self.write_solver(**TESTS, test_net='"test.prototxt"', snapshot_highest='"detection_eval"')
        self.assert_lines(self.train(), "Saved the best weights so far to snap_best.caffemodel")

    def test_mistaken_solvers(self):
        self.write_test_net()
        tests = TESTS | {"test_net": '"test.prototxt"'}
        for settings, complaint in (
            (tests | {"ap_version": '"voc"'}, 'ap_version must be "11point"'),
            (tests | {"eval_type": '"boxes"'}, 'eval_type must be "classification" or'),
            (TESTS, "no output of a test net comes from DetectionEvaluate"),
        ):
            self.write_solver(**settings)
            self.assert_refused("train solver.prototxt", complaint)


class DetectorTest(ScenesTest):
    def test_ssd_learns_and_resumes_exactly(self):
        self.assert_lines(
            self.train(),
            "    Test net output #0: detection_eval = 1",
            "    Test net output #1: loss = {} (* 1 = {} loss)",
        )
        unbroken = self.read("snap_iter_40.caffemodel")
        self.train("--snapshot=snap_iter_15.solverstate", "--threads=1")
        self.assertEqual(self.read("snap_iter_40.caffemodel"), unbroken)

        # The last batch of this one pass is cut short.
        self.write("net.prototxt", DATA.replace("batch_size: 5", "batch_size: 7") + SSD + EVALUATE)
        log = self.log_of(
            "test", "net.prototxt", "--weights=snap_iter_40.caffemodel", "--iterations=0"
        )
        self.assert_lines(log, "class1: 1", "class2: 1", "detection_eval = 1")

    def test_yolo_learns(self):
        self.write_yolo()
        self.assert_lines(self.train(), "    Test net output #0: detection_eval = 1")

    def test_a_class_that_the_net_lacks(self):
        self.write(
            "labelmap.prototxt", 'item { name: "cat" label: 1 } item { name: "dog" label: 3 }'
        )
        self.write_database(self.scenes, name="more")
        self.write("net.prototxt", DATA.replace('"boxes"', '"more"') + SSD + EVALUATE)
        self.assert_refused(
            "train solver.prototxt", 'layer "loss": an object has the class 3, but num_classes is 3'
        )

    def test_detect(self):
        self.train()
        detect = ["detect", "--model=net.prototxt", "--weights=snap_iter_40.caffemodel"]
        stdout, _ = self.run_crema(*detect, "--draw=drawn", "1.png", "6.png", status=0)
        results = json.loads(stdout)
        self.assertEqual(
            [(r["image"], r["width"], r["height"]) for r in results],
            [("1.png", 48, 32), ("6.png", 48, 32)],
        )
        for result, index, label, name in zip(
            results, (1, 6), (1, 2), ("a cat", "dog"), strict=True
        ):
            (found,) = result["detections"]
            self.assertEqual((found["label"], found["name"]), (label, name))
            np.testing.assert_allclose(found["box"], self.scenes[index][1][0][1:], atol=2)
            changed = (
                cv2.imread(str(self.root / f"drawn/{index}.png")) != self.scenes[index][0]
            ).any(2)
            left, _, right, bottom = np.rint(found["box"]).astype(int)
            self.assertTrue(changed[bottom - 1, left:right].all())
            self.assertFalse(
                changed[bottom:].any() or changed[bottom - 2, left + 1 : right - 1].any()
            )

        self.write("names", "Katze\nHund\n")
        stdout, _ = self.run_crema(*detect, "--labels=names", "--threshold=0", "6.png", status=0)
        found = json.loads(stdout)[0]["detections"]
        self.assertGreater(len(found), 1)
        self.assertEqual(found[0]["name"], "Hund")
        self.assert_refused(" ".join([*detect, "--draw=.", "1.png"]), "would replace 1.png")
        self.write("net.prototxt", DATA)
        self.assert_refused(" ".join([*detect, "1.png"]), "has no DetectionOutput layer")


class PlateauTest(AnnotatedTest):
    def test_the_rate_steps_down_when_the_loss_sets_no_new_low(self):
        with h5py.File(self.root / "losses.h5", "w") as file:
            file["loss"] = np.array([9.0, 5, 7, 6, 6, 8, 8, 2, 2, 9, 9, 9, 9, 9, 9, 9])
        self.write("losses.txt", "losses.h5\n")
        self.write(
            "net.prototxt",
            """layer { name: "loss" type: "HDF5Data" top: "loss" loss_weight: 1
              hdf5_data_param { source: "losses.txt" batch_size: 1 } }
            layer { name: "w" type: "Parameter" top: "w" parameter_param { shape { dim: 1 } } }""",
        )
        # The means of two are 9, 7, 6, 6.5, 6, 7, 8, 5, 2, 5.5, and then 9.
        settings = {"lr_policy": '"plateau"', "plateau_winsize": [3, 4], "gamma": 0.5, "base_lr": 8}
        settings |= {"average_loss": 2, "max_iter": 16, "display": 1, "snapshot": 1}
        rates = ["8"] * 5 + ["4"] * 7 + ["2"] * 4
        for form, ending in (("BINARYPROTO", ""), ("HDF5", ".h5")):
            self.write_solver(**settings, snapshot_format=form)
            log = self.train()
            self.assertEqual(re.findall(r"lr = (\S+)", log), rates)
            self.assert_lines(log, "Plateau Status: Iteration 12, step = 2", "Iteration 12, lr = 2")
            for start in (4, 6, 10):
                log = self.train(f"--snapshot=snap_iter_{start}.solverstate{ending}")
                self.assertEqual(re.findall(r"lr = (\S+)", log), rates[start:])


if __name__ == "__main__":
    unittest.main()
