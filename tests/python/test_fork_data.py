"""The data layers for segmentation and video, against OpenCV and NumPy."""

import unittest

import caffe
import cv2
import numpy as np

from single_layers import LayersTest, layer


class DataTest(LayersTest):
    def save(self, name, *shape):
        """A random PNG, whatever its name ends in. Returns its pixels, channels first."""
        pixels = self.random.integers(0, 256, shape, np.uint8)
        (self.root / name).parent.mkdir(exist_ok=True)
        (self.root / name).write_bytes(cv2.imencode(".png", pixels)[1])
        return np.atleast_3d(pixels).transpose(2, 0, 1).astype(np.float32)

    def batches(self, kind, settings, lines, tops="data label", phase=caffe.TRAIN, count=1):
        (self.root / "list").write_bytes(lines.encode())
        self.model.write_text(layer(kind, settings, "", tops))
        caffe.set_random_seed(1)
        net = caffe.Net(self.model, phase)
        return [{top: net.blobs[top].data.copy() for top in net.forward()} for _ in range(count)]

    def find(self, part, whole):
        """Where `part` is in `whole`, as (top, left, is mirrored)."""
        height, width = part.shape[-2:]
        places = [
            (top, left, step < 0)
            for top in range(whole.shape[-2] - height + 1)
            for left in range(whole.shape[-1] - width + 1)
            for step in (1, -1)
            if np.allclose(part[..., ::step], whole[..., top : top + height, left : left + width])
        ]
        self.assertEqual(len(places), 1)
        return places[0]


def resized(planes, height, width, method=cv2.INTER_LINEAR):
    return np.stack([cv2.resize(plane, (width, height), interpolation=method) for plane in planes])


class SegmentationTest(DataTest):
    def setUp(self):
        super().setUp()
        self.image, self.labels = self.save("a b.png", 6, 8, 3), self.save("labels.png", 6, 8)
        self.line = '"a b.png" labels.png\n'

    def dense(self, settings, lines="", transform="", **options):
        settings = f"dense_image_data_param {{ source: 'list' {settings} }} {transform}"
        return self.batches("DenseImageData", settings, lines or self.line, **options)

    def test_labels_get_the_images_crop_and_mirror(self):
        settings = "batch_size: 40 crop_height: 5 crop_width: 6 mirror: true"
        transform = "transform_param { mean_value: [1, 2, 3] scale: 0.5 }"
        (batch,) = self.dense(settings, transform=transform, phase=caffe.TEST)
        whole = np.concatenate([(self.image - np.c_[1:4][..., None]) / 2, self.labels])
        pairs = np.concatenate([batch["data"], batch["label"]], 1)
        places = {self.find(pair, whole) for pair in pairs}
        self.assertGreater(len(places), 8)

    def test_labels_are_never_blended(self):
        (batch,) = self.dense("batch_size: 1 new_height: 13 new_width: 5")
        np.testing.assert_allclose(batch["data"][0], resized(self.image, 13, 5), atol=0.51)
        nearest = resized(self.labels, 13, 5, cv2.INTER_NEAREST)
        np.testing.assert_array_equal(batch["label"][0], nearest)

    def test_a_batch_of_one_follows_its_image(self):
        large = self.save("large.png", 9, 11)
        lines = '\ufeff# Pairs\r\n"a b.png"\tlabels.png \r\n\r\nlarge.png large.png'
        batches = self.dense("batch_size: 1", lines, count=3)
        for batch, labels in zip(batches, (self.labels, large, self.labels), strict=True):
            np.testing.assert_array_equal(batch["label"], labels[None])

    def test_each_epoch_has_every_line_in_a_new_order(self):
        lines = "".join(f"labels.png {label}\n" for label in range(8))
        settings = "image_data_param { source: 'list' batch_size: 8 shuffle: true }"
        batches = self.batches("ImageSegData", settings, lines, count=2)
        first, second = (list(batch["label"][:, 0, 0, 0]) for batch in batches)
        self.assertNotEqual(first, second)
        self.assertEqual([sorted(first), sorted(second)], [list(range(8))] * 2)

    def test_mistakes_name_the_line(self):
        self.save("large.png", 9, 11)
        for line, complaint in (
            ("a b.png labels.png", "list:2: has 3 words, but needs 2"),
            ("gone.png labels.png", "list:2: .*gone.png"),
            ("large.png labels.png", "list:2: the image is 9 by 11, but its labels are 6 by 8"),
            ("large.png large.png", r"list:2: has shape \(3, 9, 11\), but the first sample has"),
        ):
            with self.assertRaisesRegex(RuntimeError, complaint):
                self.dense("batch_size: 2", self.line + line)

    def test_deeplab_scales_and_pads(self):
        settings = """image_data_param { source: 'list' batch_size: 12 label_type: PIXEL }
            transform_param { scale_factors: [0.5, 1] crop_height: 7 crop_width: 8
            mean_value: 9.5 }"""
        (batch,) = self.batches("ImageSegData", settings, self.line, "data label size")
        np.testing.assert_array_equal(batch["size"], np.tile([6, 8], (12, 1, 1, 1)))
        heights = [int(np.any(data, (0, 2)).sum()) for data in batch["data"]]
        self.assertEqual(set(heights), {3, 6})
        for data, labels, height in zip(batch["data"], batch["label"], heights, strict=True):
            size = height, height * 4 // 3
            pads = (0, 0), (0, 7 - size[0]), (0, 8 - size[1])
            image = np.pad(resized(self.image, *size) - 9.5, pads)
            np.testing.assert_allclose(data, image, atol=0.51)
            nearest = resized(self.labels, *size, cv2.INTER_NEAREST)
            np.testing.assert_array_equal(labels, np.pad(nearest, pads, constant_values=255))


class VideoTest(DataTest):
    def clips(self, settings, transform, line, **options):
        settings = f"video_data_param {{ source: 'list' {settings} }}"
        settings += f"transform_param {{ {transform} }}"
        return self.batches("VideoData", settings, line, **options)[0]

    def test_tsn_takes_a_clip_from_each_segment(self):
        frames = np.stack([self.save(f"v/img_{i:03}.jpg", 4, 5, 3) for i in range(1, 10)])
        frames -= np.c_[1:4][..., None]
        settings = "batch_size: 30 num_segments: 2 new_length: 2 modality: RGB "
        settings += "name_pattern: 'img_%03d.jpg'"
        for phase, wanted in ((caffe.TEST, [{1}, {5}]), (caffe.TRAIN, [{0, 1, 2}, {4, 5, 6}])):
            batch = self.clips(settings, "mean_value: [1, 2, 3]", "v 9 7", phase=phase)
            np.testing.assert_array_equal(batch["label"], np.full((30, 1, 1, 1), 7))
            starts = [
                {next(i for i in range(8) if (frames[i : i + 2] == clip).all()) for clip in segment}
                for segment in batch["data"].reshape(30, 2, 2, 3, 4, 5).swapaxes(0, 1)
            ]
            self.assertEqual(starts, wanted)

    def test_tsn_crops_at_fixed_places_and_turns_mirrored_flow_around(self):
        flow = np.concatenate([self.save(f"v/flow_{axis}_0001.jpg", 9, 13) for axis in "xy"])
        corners = {(0, 0), (0, 8), (4, 0), (4, 8), (2, 4)}
        more = {(0, 4), (4, 4), (2, 0), (2, 8), (1, 2), (1, 6), (3, 2), (3, 6)}
        for setting, wanted in (("", corners), ("more_fix_crop: true", corners | more)):
            transform = f"crop_size: 4 fix_crop: true mirror: true is_flow: true {setting}"
            places = set()
            for x, y in self.clips("batch_size: 150 modality: FLOW", transform, "v 1 0")["data"]:
                place = self.find(y, flow[1])
                self.assertEqual(self.find(255 - x if place[2] else x, flow[0]), place)
                places.add(place[:2])
            self.assertEqual(places, wanted)

    def test_tsn_draws_the_crops_sides_and_resizes_it(self):
        frame = self.save("v/image_0001.jpg", 20, 20)
        transform = "crop_size: 9 multi_scale: true fix_crop: true scale_ratios: [1, 0.8, 0.5]"
        batch = self.clips("batch_size: 300 modality: RGB grayscale: true", transform, "v 1 0")
        # A side of 10 snaps to the crop's 9, and never goes with one of 20.
        sizes = {(h, w) for h in (20, 16, 9) for w in (20, 16, 9)} - {(20, 9), (9, 20)}
        crops = [
            ((h, w), resized(frame[:, (20 - h) // 4 * i :, (20 - w) // 4 * j :][:, :h, :w], 9, 9))
            for h, w in sizes
            for i, j in ((0, 0), (0, 4), (4, 0), (4, 4), (2, 2))
        ]
        found = {
            next(size for size, crop in crops if np.abs(crop - data).max() < 0.51)
            for data in batch["data"]
        }
        self.assertEqual(found, sizes)

    def test_c3d_stacks_frames_along_a_third_axis(self):
        frames = np.stack([self.save(f"v/{i:06}.jpg", 5, 6, 3) for i in range(1, 7)], 1)
        mean = self.noise(1, 3, 2, 5, 6)
        (self.root / "mean").write_bytes(caffe.io.array_to_blobproto(mean).SerializeToString())
        settings = "batch_size: 20 use_image: true new_length: 2 sampling_rate: 2"
        batch = self.clips(settings, "crop_size: 3 mean_file: 'mean'", "v 2 5", phase=caffe.TEST)
        np.testing.assert_allclose(batch["data"][0], (frames[:, [1, 3]] - mean[0])[..., 1:4, 1:4])
        np.testing.assert_array_equal(batch["label"], np.full(20, 5))

        settings += " use_temporal_jitter: true"
        firsts = self.clips(settings, "", "v 6 0")["data"][:, :, 0]
        starts = {next(i for i in range(6) if (frames[:, i] == first).all()) for first in firsts}
        self.assertEqual(starts, {0, 1, 2})
        with self.assertRaisesRegex(RuntimeError, "list:1: has 3 frames, but a clip needs 4"):
            self.clips(settings, "", "v 3 0")


if __name__ == "__main__":
    unittest.main()
