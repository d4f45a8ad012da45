"""The detectors' layers in ONNX Runtime, against crema itself."""

import unittest

import numpy as np

from exported_nets import ExportTest, operators
from single_layers import layer

PRIORS, CLASSES = 40, 4
ANCHORS = "ratio: [0.5, 1, 2] scale: [1, 2] feat_stride: 8 base_size: 8"


def detection_output(settings, bottoms="x0 x1 x2"):
    block = f"detection_output_param {{ num_classes: {CLASSES} {settings} }}"
    return layer("DetectionOutput", block, bottoms)


class SsdTest(ExportTest):
    def setUp(self):
        super().setUp()
        near = self.random.uniform(0, 0.5, (PRIORS, 2))
        corners = np.hstack([near, near + self.random.uniform(0.2, 0.5, (PRIORS, 2))])
        self.priors = [[corners.ravel(), np.tile([0.1, 0.1, 0.2, 0.2], PRIORS)]]

    def bottoms(self, images, box_sets=1):
        offsets = self.noise(images, PRIORS * box_sets * 4)
        return [offsets, np.abs(self.noise(images, PRIORS * CLASSES)), self.priors]

    def test_each_setting(self):
        for settings in (
            "",
            "code_type: CENTER_SIZE keep_top_k: 12 confidence_threshold: 0.3"
            " nms_param { nms_threshold: 0.45 top_k: 15 }",
            "code_type: CORNER_SIZE background_label_id: 2 keep_top_k: 1000",
            "background_label_id: -1 keep_top_k: 100 nms_param { nms_threshold: 2 top_k: 400 }",
            "share_location: false code_type: CENTER_SIZE nms_param { top_k: 9 eta: 0.5 }",
            # Many of these boxes are inverted.
            "variance_encoded_in_target: true nms_param { nms_threshold: 0.1 }",
        ):
            with self.subTest(settings):
                sets = CLASSES if "share_location" in settings else 1
                found = self.assert_matches(
                    detection_output(settings), self.bottoms(2, sets), self.bottoms(3, sets)
                )
                self.assertGreater(found["y"].shape[2], 10)
        self.assertIn("NonMaxSuppression", operators(self.root / "net.onnx"))

    def test_equal_scores_go_in_the_priors_order(self):
        offsets, scores, priors = self.bottoms(2)
        layers = detection_output("keep_top_k: 9 confidence_threshold: 0.2 nms_param { top_k: 7 }")
        self.assert_matches(layers, [offsets, scores.round(1), priors])

    def test_images_with_nothing_in_them(self):
        offsets, scores, priors = self.bottoms(3)
        only_second = [offsets, scores * [[0], [1], [0]], priors]
        for limit in ("", "keep_top_k: 5"):
            layers = detection_output(f"confidence_threshold: 0.5 {limit}")
            found = self.assert_matches(layers, [offsets, scores / 2, priors], only_second)
            np.testing.assert_array_equal(found["y"][0, 0, :, :2], [[0, -1], [1, -1], [2, -1]])

    def test_refinedet_and_the_image_as_a_fourth_bottom(self):
        layers = detection_output("code_type: CENTER_SIZE objectness_score: 0.4", "x0 x1 x2 x3 x4")
        first_stage = [np.abs(self.noise(2, PRIORS * 2)), self.noise(2, PRIORS * 4)]
        self.assert_matches(layers, self.bottoms(2) + first_stage)
        layers = detection_output("", "x0 x1 x2 x3")
        self.assert_matches(layers, [*self.bottoms(2), self.noise(2, 3, 4, 4)])

    def test_a_whole_net(self):
        layers = layer("PriorBox", "prior_box_param { min_size: 3 aspect_ratio: 2 }", "x0 x0", "p")
        for top, outputs in ("loc", 3 * 4), ("conf", 3 * CLASSES):
            conv = f"convolution_param {{ num_output: {outputs} kernel_size: 1 }}"
            layers += layer("Convolution", conv, "x0", f"{top}0")
            layers += layer("Permute", "permute_param { order: [0, 2, 3] }", f"{top}0", f"{top}1")
            layers += layer("Flatten", "", f"{top}1", top)
        layers += detection_output("code_type: CENTER_SIZE keep_top_k: 20", "loc conf p")
        self.assert_matches(layers, [self.noise(1, 3, 5, 6)], [self.noise(2, 3, 5, 6)])
        session = self.exported()
        self.assertEqual(session.get_inputs()[0].shape, ["batch", 3, 5, 6])
        self.assertEqual(session.get_outputs()[0].shape, [1, 1, "y_2", 7])

    def test_a_threshold_that_adapts_is_refused(self):
        self.write(detection_output("nms_param { nms_threshold: 0.7 eta: 0.9 }"), self.bottoms(1))
        self.assert_refused('layer "y": a threshold that eta lowers has no ONNX form')


class YoloTest(ExportTest):
    def heads(self, images, side):
        return [3 * self.noise(images, 2 * (5 + 3), n, n + 1) for n in (side, 2 * side)]

    def test_both_versions(self):
        common = "num_classes: 3 num_box: 2 nms_threshold: 0.3"
        for kind, block in (
            ("YoloDetectionOutput", "yolo_detection_output_param { biases: [1, 2, 2, 1, 3, 3]"),
            (
                "Yolov3DetectionOutput",
                "yolov3_detection_output_param { biases: [9, 20, 30, 12, 40, 40]"
                " mask: [2, 1, 0, 1] anchors_scale: [32, 16]",
            ),
        ):
            with self.subTest(kind):
                layers = layer(kind, f"{block} {common} confidence_threshold: 0.3 }}", "x0 x1")
                nothing = [head - 9 for head in self.heads(2, 1)]
                found = self.assert_matches(layers, self.heads(2, 2), self.heads(3, 3), nothing)
                self.assertGreater(found["y"].shape[2], 10)


class RegionTest(ExportTest):
    def proposals(self, rows, columns, *scales):
        scores, offsets = self.noise(1, 12, rows, columns), self.noise(1, 24, rows, columns)
        return [np.abs(scores), offsets / 2, [[8 * rows, 8 * columns, *scales]]]

    def test_proposal(self):
        for settings, tops, scales in (
            ("min_size: 4", "y", [1]),
            ("min_size: 4 pre_nms_topn: 50 post_nms_topn: 20 nms_thresh: 0.4", "y scores", [1.5]),
            ("min_size: 6 nms_thresh: 0.5", "y scores", [1, 2]),
        ):
            with self.subTest(settings):
                block = f"proposal_param {{ {ANCHORS} {settings} }}"
                found = self.assert_matches(
                    layer("Proposal", block, "x0 x1 x2", tops),
                    self.proposals(5, 6, *scales),
                    self.proposals(2, 3, *scales),
                )
                self.assertGreater(len(found["y"]), 10)

    def test_position_sensitive_pooling(self):
        block = "psroi_pooling_param { spatial_scale: 0.25 output_dim: 2 group_size: 3 }"
        # The last three have halves to round, reach outside, and are inverted.
        regions = [[0, 1, 2, 19, 17], [1, 0.5, 2.5, 14.5, 9], [1, -9, 15, 50, 60], [0, 9, 9, 3, 3]]
        self.assert_matches(
            layer("PSROIPooling", block, "x0 x1"),
            [self.noise(2, 18, 6, 7), regions],
            [self.noise(3, 18, 9, 4), [[2, 3, 1, 12, 30]]],
        )

    def test_a_head_follows_any_number_of_proposals(self):
        layers = layer("Proposal", f"proposal_param {{ {ANCHORS} min_size: 4 }}", "x0 x1 x2", "r")
        pooling = "roi_pooling_param { pooled_h: 2 pooled_w: 2 spatial_scale: 0.125 }"
        layers += layer("ROIPooling", pooling, "x1 r", "pooled")
        layers += layer("InnerProduct", "inner_product_param { num_output: 3 }", "pooled", "fc")
        layers += layer("Reverse", "", "fc")
        self.assert_matches(layers, self.proposals(4, 5, 1), self.proposals(6, 3, 1))
        self.assertIn("for the declared batch and any image size", self.export().stderr)
        session = self.exported()
        self.assertEqual(session.get_inputs()[0].shape, [1, 12, "x0_2", "x0_3"])
        self.assertEqual(session.get_outputs()[0].shape, ["y_0", 3])


if __name__ == "__main__":
    unittest.main()
