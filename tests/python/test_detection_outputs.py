"""The last layers of YOLO and RefineDet, against NumPy."""

import unittest

import numpy as np

from single_layers import LayersTest, layer


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def overlap(a, b):
    shared = (np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2])).clip(0).prod()
    return shared / ((a[2:] - a[:2]).prod() + (b[2:] - b[:2]).prod() - shared)


def yolo(heads, anchors, class_scores):
    """Each head's anchors are in its cells. Scores must pass 0.3, and overlap less than 0.4."""
    rows = []
    for image in range(len(heads[0])):
        found = []
        for head, sizes in zip(heads, anchors, strict=True):
            cells = np.array(head.shape[:1:-1])
            raw = head[image].reshape(len(sizes), -1, *head.shape[2:]).transpose(0, 2, 3, 1)
            for anchor, y, x in np.ndindex(raw.shape[:3]):
                v = raw[anchor, y, x]
                centre, size = [x, y] + sigmoid(v[:2]), np.exp(v[2:4]) * sizes[anchor]
                box = np.r_[(centre - size / 2) / cells, (centre + size / 2) / cells]
                scores = sigmoid(v[4]) * class_scores(v[5:])
                found += [np.r_[image, c + 1, s, box] for c, s in enumerate(scores) if s > 0.3]
        kept = []
        for row in sorted(found, key=lambda row: -row[2]):
            kept += [row] * all(overlap(row[3:], other[3:]) < 0.4 for other in kept)
        rows += kept
    return np.array(rows)


class DetectionOutputsTest(LayersTest):
    COMMON = "num_classes: 3 num_box: 2 confidence_threshold: 0.3 nms_threshold: 0.4"

    def output(self, kind, settings, *arrays):
        bottoms = " ".join(f"x{index}" for index in range(len(arrays)))
        return self.in_crema(self.write(layer(kind, settings, bottoms), arrays))["y"][0, 0]

    def test_yolo_v2(self):
        def best_of_softmax(x):
            return np.exp(x) / np.exp(x).sum() * (x == x.max())

        heads = [2 * self.noise(2, 16, 3, 3), 2 * self.noise(2, 16, 5, 5)]
        settings = f"yolo_detection_output_param {{ {self.COMMON} biases: [1, 2, 3, 1.5] }}"
        want = yolo(heads, [[[1, 2], [3, 1.5]]] * 2, best_of_softmax)
        self.assertGreater(len(want), 20)
        np.testing.assert_allclose(
            self.output("YoloDetectionOutput", settings, *heads), want, atol=1e-5
        )

    def test_yolo_v3(self):
        heads = [2 * self.noise(2, 16, 2, 3), 2 * self.noise(2, 16, 4, 6)]
        settings = f"""yolov3_detection_output_param {{ {self.COMMON} anchors_scale: [32, 16]
            biases: [8, 16, 24, 16, 32, 48, 64, 32] mask: [2, 3, 0, 1] }}"""
        want = yolo(heads, [[[1, 1.5], [2, 1]], [[0.5, 1], [1.5, 1]]], sigmoid)
        self.assertGreater(len(want), 20)
        np.testing.assert_allclose(
            self.output("Yolov3DetectionOutput", settings, *heads), want, atol=1e-5
        )
        nothing = self.output("Yolov3DetectionOutput", settings, *(head - 9 for head in heads))
        self.assertEqual(nothing.tolist(), [[0] + [-1] * 6, [1] + [-1] * 6])

    def test_refinedet_is_ssd_on_refined_priors(self):
        def detect(*arrays, more=""):
            settings = f"num_classes: 3 code_type: CENTER_SIZE confidence_threshold: 0.2 {more}"
            return self.output(
                "DetectionOutput", f"detection_output_param {{ {settings} }}", *arrays
            )

        def priors(centres, sizes):
            boxes = np.c_[centres - sizes / 2, centres + sizes / 2]
            return [[boxes.ravel(), np.tile([0.1, 0.1, 0.2, 0.2], 30)]]

        centres, sizes = self.random.uniform(0.1, 0.6, (2, 30, 2))
        offsets, refinements = self.noise(2, 2, 120)
        scores, objectness = np.abs(self.noise(2, 90)), np.abs(self.noise(2, 60))
        arrays = offsets, scores, priors(centres, sizes), objectness, refinements
        got = detect(*arrays, more="objectness_score: 0.4")
        for image, d in enumerate(refinements.reshape(2, 30, 4)):
            refined = priors(centres + 0.1 * d[:, :2] * sizes, sizes * np.exp(0.2 * d[:, 2:]))
            kept = scores[image] * (objectness[image, 1::2] >= 0.4).repeat(3)
            want = detect(offsets[image, None], kept[None], refined)
            self.assertGreater(len(want), 5)
            np.testing.assert_allclose(got[got[:, 0] == image, 1:], want[:, 1:], atol=1e-5)


if __name__ == "__main__":
    unittest.main()
