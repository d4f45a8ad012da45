"""AnnotatedData: its pixels against OpenCV, and its boxes against where the pixels went."""

import shutil
import unittest

import caffe
import cv2
import numpy as np

from annotated_files import AnnotatedTest

METHODS = ("LINEAR", "AREA", "NEAREST", "CUBIC", "LANCZOS4")
SAMPLER = "sampler { min_scale: 0.3 min_aspect_ratio: 0.5 max_aspect_ratio: 2 }"


def marked(height=60, width=80):
    """A blue cat and a red dog on black."""
    image = np.zeros((height, width, 3), np.uint8)
    image[10:30, 8:40, 0] = image[25:55, 50:70, 2] = 255
    return image, [("cat", 8, 10, 40, 30), ("dog", 50, 25, 70, 55, True)]


class AnnotatedDataTest(AnnotatedTest):
    def store(self, scenes, *flags):
        self.net = None
        shutil.rmtree(self.root / "boxes", ignore_errors=True)
        self.write_database(scenes, *flags)

    def write_net(self, transform="", annotated="", batch=1, data=""):
        self.write(
            "net.prototxt",
            f"""layer {{ name: "data" type: "AnnotatedData" top: "data" top: "label"
            data_param {{ source: "boxes" batch_size: {batch} {data} }}
            transform_param {{ {transform} }} annotated_data_param {{ {annotated} }} }}\n""",
        )

    def batches(self, count, *settings, phase=caffe.TRAIN, **more):
        """Each is images with their channels last, and labels."""
        self.write_net(*settings, **more)
        caffe.set_random_seed(1)
        self.net = caffe.Net(self.root / "net.prototxt", phase)
        for _ in range(count):
            tops = self.net.forward()
            yield tops["data"].transpose(0, 2, 3, 1).copy(), tops["label"].copy()

    def first(self, *settings, **more):
        return next(self.batches(1, *settings, **more))

    def test_labels(self):
        image, objects = marked()
        for flags in ([], ["--encoded"], ["--backend=leveldb"]):
            self.store(
                [(image, objects), (image, []), (image, []), (image, [("cat", 9, 9, 2, 2)])], *flags
            )
            (images, labels), (_, none) = self.batches(
                2, "mean_value: [1, 2, 3] scale: 0.5", batch=2
            )
            np.testing.assert_array_equal(images[1], (image - [1.0, 2, 3]) / 2)
            cat, dog = [0.1, 1 / 6, 0.5, 0.5], [0.625, 25 / 60, 0.875, 55 / 60]
            np.testing.assert_allclose(labels, [[[[0, 1, 0, *cat, 0], [0, 2, 0, *dog, 1]]]], 1e-6)
            np.testing.assert_array_equal(none, np.full((1, 1, 1, 8), -1))

    def test_yolo_labels(self):
        self.store([marked()])
        for difficult in (1, 0):
            settings = f"yolo_data_type: 1 yolo_data_jitter: 0 train_diffcult: {difficult}"
            want = np.zeros((2, 1, 300, 5))
            want[:, 0, 0] = [0, 0.3, 1 / 3, 0.4, 1 / 3]
            want[:, 0, 1] = np.array([1, 0.75, 2 / 3, 0.25, 0.5]) * difficult
            np.testing.assert_allclose(self.first("", settings, batch=2)[1], want, 1e-6)

    def test_records_for_classification(self):
        self.write_images([marked()])
        self.write("list", "0.png 7\n0.png 4\n")
        self.log_of("convert_annoset", ".", "list", "boxes")
        self.assertEqual(self.first(batch=3)[1].tolist(), [7, 4, 7])

    def test_resizing_is_opencvs(self):
        for channels in (3, 1):
            image = self.noise(23, 31, channels)
            self.store([(image, [])], f"--gray={channels == 1}")
            for method in METHODS:
                for height, width in ((7, 10), (50, 64), (11, 45), (23, 2), (1, 31)):
                    size = f"height: {height} width: {width} interp_mode: {method}"
                    want = cv2.resize(
                        image, (width, height), interpolation=getattr(cv2, f"INTER_{method}")
                    )
                    got = self.first(f"resize_param {{ {size} }}")[0][0]
                    np.testing.assert_allclose(got, want.reshape(got.shape), atol=1, err_msg=size)

    def test_padding(self):
        image = self.noise(4, 10)
        self.store([(image, [("cat", 0, 0, 5, 4)])])
        for mode, border in (
            ("CONSTANT", cv2.BORDER_CONSTANT),
            ("MIRRORED", cv2.BORDER_REFLECT_101),
            ("REPEAT_NEAREST", cv2.BORDER_REPLICATE),
        ):
            fit = f"resize_mode: FIT_LARGE_SIZE_AND_PAD pad_mode: {mode} pad_value: [1, 2, 3]"
            images, labels = self.first(f"resize_param {{ height: 15 width: 10 {fit} }}")
            want = cv2.copyMakeBorder(image, 5, 6, 0, 0, border, value=(1, 2, 3))
            np.testing.assert_array_equal(images[0], want)
            np.testing.assert_allclose(labels[0, 0, 0, 3:7], [0, 5.5 / 15, 0.5, 9.5 / 15], 1e-6)

    def test_batches_of_their_own_sizes(self):
        self.store([marked(60, 80), marked(140, 70)])
        small = "resize_param { resize_mode: FIT_SMALL_SIZE height: 20 width: 20 }"
        self.assertEqual([x.shape[1:3] for x, _ in self.batches(2, small)], [(20, 26), (40, 20)])
        with self.assertRaisesRegex(Exception, r'record "00000001_1.png": has shape .*batch_size'):
            self.first(small, batch=2)
        scales = [f"resize_param {{ prob: 0.5 height: {n} width: {n} }}" for n in (4, 6)]
        sides = np.reshape([x.shape[1] for x, _ in self.batches(120, " ".join(scales))], (12, 10))
        self.assertEqual({tuple(row) for row in sides}, {(4,) * 10, (6,) * 10})

    def distorted(self, image, settings, count=12):
        self.store([(image, [])])
        return self.first(f"distort_param {{ {settings} }}", batch=count)[0]

    def assert_among(self, images, candidates, tolerance):
        """Each image is one of the candidates, and they are not all the same one."""
        errors = [[np.abs(image - each).max() for each in candidates] for image in images]
        self.assertLessEqual(np.min(errors, 1).max(), tolerance)
        self.assertGreater(len(set(np.argmin(errors, 1))), 2)

    def test_distortions_are_opencvs(self):
        image = self.noise(16, 16)

        def in_hsv(channel, factor, shift):
            hsv = cv2.cvtColor(image, cv2.COLOR_BGR2HSV)
            hsv[..., channel] = np.clip(np.rint(hsv[..., channel] * factor + shift), 0, 255)
            return cv2.cvtColor(hsv, cv2.COLOR_HSV2BGR)

        got = self.distorted(image, "contrast_prob: 1 contrast_lower: 1.25 contrast_upper: 1.25")
        np.testing.assert_array_equal(got[0], cv2.convertScaleAbs(image, alpha=1.25))
        got = self.distorted(
            image, "saturation_prob: 1 saturation_lower: 1.5 saturation_upper: 1.5"
        )
        np.testing.assert_allclose(got[0], in_hsv(1, 1.5, 0), atol=1)
        got = self.distorted(image, "brightness_prob: 1 brightness_delta: 32")
        self.assert_among(got, [np.clip(image + float(d), 0, 255) for d in range(-32, 33)], 0)
        got = self.distorted(image, "hue_prob: 1 hue_delta: 18")
        self.assert_among(got, [in_hsv(0, 1.0, d) for d in range(-18, 19)], 1)
        got = self.distorted(image, "random_order_prob: 1")
        orders = [[0, 1, 2], [0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]]
        self.assert_among(got, [image[..., order] for order in orders], 0)

    def test_boxes_follow_their_pixels(self):
        self.store([marked()])
        expand = "mirror: true expand_param { prob: 0.5 max_expand_ratio: 2 }"
        size = "height: 120 width: 100"
        for transform, annotated in (
            (f"{expand} resize_param {{ {size} }}", f"batch_sampler {{ {SAMPLER} max_sample: 1 }}"),
            (f"{expand} resize_param {{ {size} resize_mode: FIT_LARGE_SIZE_AND_PAD }}", ""),
            ("mirror: true crop_h: 40 crop_w: 50", ""),
        ):
            images, labels = self.first(transform, annotated, batch=60)
            rows = {(int(row[0]), int(row[1])): row[3:7] for row in labels[0, 0]}
            self.assertGreater(len({tuple(box) for box in rows.values()}), 50)
            for index, image in enumerate(images):
                for label, channel in ((1, 0), (2, 2)):
                    x, y, w, h = cv2.boundingRect((image[..., channel] > 127).astype(np.uint8))
                    box = rows.get((index, label), np.zeros(4)) * np.tile(image.shape[1::-1], 2)
                    # A crop is rounded to the pixels of the image, each of which may become seven.
                    if min(w, h) > 14 or min(box[2:] - box[:2]) > 14:
                        tolerance = 14 if annotated else 1.5
                        np.testing.assert_allclose(box, [x, y, x + w, y + h], atol=tolerance)

    def test_the_canvas_is_the_mean(self):
        self.store([(np.full((20, 20, 3), 200, np.uint8), [("cat", 0, 0, 20, 20)])])
        transform = "mean_value: [10, 20, 30] expand_param { max_expand_ratio: 3 }"
        for images, labels in self.batches(8, transform):
            left, top, right, bottom = np.rint(labels[0, 0, 0, 3:7] * len(images[0])).astype(int)
            want = np.zeros_like(images[0])
            want[top:bottom, left:right] = [190, 180, 170]
            np.testing.assert_array_equal(images[0], want)
            self.assertEqual((right - left, bottom - top), (20, 20))

    def test_sample_constraints(self):
        """An image that holds its own coordinates tells where each crop was."""
        y, x = np.mgrid[:200, :200].astype(np.uint8)
        self.store([(np.dstack([x, y, x]), [("cat", 40, 60, 140, 160)])])
        for constraint, measure, least, most in (
            (
                "min_jaccard_overlap: 0.5",
                lambda shared, crop: shared / (crop + 1e4 - shared),
                0.5,
                1,
            ),
            ("max_sample_coverage: 0.3", lambda shared, crop: shared / crop, 0, 0.3),
            ("min_object_coverage: 0.9", lambda shared, crop: shared / 1e4, 0.9, 1),
        ):
            rule = f"{SAMPLER} sample_constraint {{ {constraint} }} max_sample: 1 max_trials: 1000"
            values = []
            for images, _ in self.batches(30, "", f"batch_sampler {{ {rule} }}"):
                low, high = images[0, 0, 0, :2], images[0, -1, -1, :2] + 1
                shared = (np.minimum(high, [140, 160]) - np.maximum(low, [40, 60])).clip(0).prod()
                values.append(measure(shared, (high - low).prod()))
                self.assertTrue(0.48 < np.divide(*(high - low)) < 2.1)
            self.assertTrue(least - 0.03 < min(values) < max(values) < most + 0.03, values)

    def test_emit_constraints(self):
        # The middle crop holds three quarters, a quarter and none of them.
        objects = [("cat", 1, 2, 5, 4), ("dog", 5, 2, 9, 4), ("dog", 0, 0, 1, 1)]
        self.store([(self.noise(8, 8), objects)])
        for constraint, classes in (
            ("", [1, 2]),
            ("emit_constraint { emit_type: CENTER }", [1]),
            ("emit_constraint { emit_type: MIN_OVERLAP emit_overlap: 0.2 }", [1, 2]),
            ("emit_constraint { emit_type: MIN_OVERLAP emit_overlap: 0.8 }", [-1]),
        ):
            labels = self.first(f"crop_size: 4 {constraint}", phase=caffe.TEST)[1]
            self.assertEqual(labels[0, 0, :, 1].tolist(), classes)

    def test_mistakes(self):
        self.store([marked()])
        for transform, annotated, complaint in (
            ("noise_param { }", "", "noise_param"),
            ("resize_param { height: 3 }", "", "width must be from 1"),
            ("resize_param { height: 3 width: 3 height_scale: 2 }", "", "height_scale"),
            ("crop_size: 70", "", "is 60 by 80, which is less than the crop"),
            ("emit_constraint { emit_overlap: 50 }", "", "emit_overlap must be from 0 to 1"),
            ("", "batch_sampler { sample_constraint { min_jaccard_overlap: 70 } }", "min_jaccard"),
            ("scale_factors: 2", "", "scale_factors"),
            ("", "batch_sampler { sampler { max_scale: 2 } }", "max_scale must be from"),
        ):
            self.write_net(transform, annotated)
            self.assert_refused("time net.prototxt", complaint)
        self.write_net()
        text = self.read("net.prototxt").decode()
        self.write("net.prototxt", text.replace("boxes", "db"))
        self.assert_refused("time net.prototxt", "is not an AnnotatedDatum")
        self.write_net("resize_param { height: 3 width: 3 }")
        self.write(
            "net.prototxt", self.read("net.prototxt").decode().replace('"AnnotatedData"', '"Data"')
        )
        self.assert_refused("describe net.prototxt", "resize_param is only for AnnotatedData")


if __name__ == "__main__":
    unittest.main()
