"""run, classify, describe and draw."""

import json
import subprocess
import unittest
import xml.etree.ElementTree as ET
import zipfile

import cv2
import h5py
import numpy as np

from project import NET, ProjectTest

DOUBLING = """\
layer { name: "in" type: "Input" top: "x" top: "other" input_param { shape { dim: 1 } } }
layer { name: "a" type: "Power" bottom: "x" top: "half/way" power_param { scale: 4 } }
layer { name: "b" type: "Power" bottom: "half/way" top: "größe" power_param { scale: 0.5 } }
"""
CHANNEL_MEANS = """\
input: "data" input_shape { dim: [1, 3, 6, 6] }
layer { name: "means" type: "Pooling" bottom: "data" top: "means"
        pooling_param { pool: AVE global_pooling: true } }
"""
RUN = "run --model=double.prototxt --output=out.npz --input=x=x.npy,other=x.npy"


class RunTest(ProjectTest):
    def setUp(self):
        super().setUp()
        (self.root / "double.prototxt").write_text(DOUBLING)

    def outputs(self, *flags):
        self.log_of(*RUN.split(), *flags)
        with np.load(self.root / "out.npz") as archive:
            return dict(archive)

    def test_reads_what_numpy_writes(self):
        values = np.arange(-12, 12).reshape(2, 3, 4)
        arrays = [values.astype(kind) for kind in ("<f4", ">f8", "<f2", "i1", ">i2", "<i4", ">i8")]
        arrays += [np.abs(values).astype(kind) for kind in ("u1", ">u4", "<u8", "?")]
        arrays += [np.asfortranarray(values), values.transpose(1, 0, 2), np.array(2.5)]
        for index, array in enumerate(arrays):
            with self.subTest(array.dtype.str), (self.root / "x.npy").open("wb", 0) as file:
                np.lib.format.write_array(file, array, version=(1 + index % 3, 0))
                got = self.outputs()["größe"]
                np.testing.assert_array_equal(got, 2 * array.astype("f4"), strict=True)

    def test_stores_more_blobs_and_doubles(self):
        np.save(self.root / "x.npy", [0.1])
        outputs = self.outputs("--blobs=half/way", "--precision=fp64")
        self.assertEqual(
            {name: array[0] for name, array in outputs.items()},
            {"größe": 0.2, "half/way": 0.4, "other": 0.1},
        )

    def test_stores_empty_arrays_and_no_date(self):
        none = 'layer { name: "c" type: "Filter" bottom: "x" bottom: "other" top: "none" }'
        (self.root / "double.prototxt").write_text(DOUBLING + none)
        np.save(self.root / "x.npy", np.zeros((2, 1)))
        self.assertEqual(self.outputs()["none"].shape, (0, 1))
        with zipfile.ZipFile(self.root / "out.npz") as archive:
            self.assertEqual({file.date_time[0] for file in archive.infolist()}, {1980})

    def test_refuses_hdf5_weights_that_claim_values_which_are_not_there(self):
        with h5py.File(self.root / "hollow.h5", "w") as file:
            file.create_dataset("data/conv/0", (40000, 40000), "f8")
        self.assert_refused("test net.prototxt --weights=hollow.h5", "its values are missing")

    def test_refuses_and_keeps_the_earlier_output(self):
        np.save(self.root / "x.npy", np.zeros(5))
        self.outputs()
        good, earlier = self.read("x.npy"), self.read("out.npz")
        for change, complaint in (
            (("other", "othre"), 'no input "othre"; did you mean'),
            ((",other=x.npy", ""), 'nothing for the input "other"'),
        ):
            self.assert_refused(RUN.replace(*change), complaint)
        self.assert_refused(RUN + " --blobs=none", '"none" is not the top')
        for data, complaint in (
            (good[:-1], "x.npy: has 39 bytes of values, but its shape (5) needs 40"),
            (good.replace(b"<f8", b"<c8"), "x.npy: its type is '<c8'"),
            (good.replace(b"(5,)", b"(5;)"), "x.npy: its shape is damaged"),
            (earlier, "x.npy: is an .npz archive"),
        ):
            (self.root / "x.npy").write_bytes(data)
            self.assert_refused(RUN, complaint)
        self.assertEqual(self.read("out.npz"), earlier)


class ClassifyTest(ProjectTest):
    def setUp(self):
        super().setUp()
        random = np.random.default_rng(0)
        for index in range(12):
            image = random.integers(0, 60, (6, 6, 3), np.uint8)
            image[..., 2 * (index % 2)] += 150
            folder = self.root / "photos" / ("red" if index % 2 else "blue")
            folder.mkdir(parents=True, exist_ok=True)
            cv2.imwrite(str(folder / f"{index}.png"), image)
        self.log_of("convert_imageset", "photos", "colours")
        self.log_of("compute_image_mean", "colours", "mean")
        net = NET.replace('"db"', '"colours"').replace(
            "scale:", 'crop_size: 4 mean_file: "mean" scale:'
        )
        (self.root / "net.prototxt").write_text(net)
        self.write_solver(max_iter=3)
        self.train()
        head = 'input: "data" input_shape { dim: [5, 3, 4, 4] }'
        body = net[net.index('layer { name: "conv"') : net.index('layer { name: "accuracy"')]
        softmax = 'layer { name: "prob" type: "Softmax" bottom: "fc" top: "prob" }'
        (self.root / "deploy.prototxt").write_text(head + body + softmax)

    def classify(self, *arguments):
        return self.run_crema("classify", "--weights=snap_iter_3.caffemodel", *arguments, status=0)[
            0
        ]

    def test_a_training_net_brings_its_preprocessing_and_labels(self):
        lines = self.classify("--model=net.prototxt", "--top=1", "photos").splitlines()
        self.assertEqual(lines[0], "---------- Prediction for photos/blue/0.png ----------")
        self.assertEqual(
            [line.split(" - ")[1] for line in lines[1::2]], ['"blue"'] * 6 + ['"red"'] * 6
        )
        log = self.log_of(
            "test", "net.prototxt", "--weights=snap_iter_3.caffemodel", "--iterations=0"
        )
        loss = -np.mean([np.log(float(line.split()[0])) for line in lines[1::2]])
        self.assertAlmostEqual(loss, float(log.split("Loss: ")[1].split()[0]), places=3)

    def test_a_deploy_net_takes_them_from_flags(self):
        flags = ["--mean_file=mean", "--scale=0.01", "--labels=colours/labels.txt"]
        want = self.classify("--model=net.prototxt", "photos/red")
        self.assertEqual(self.classify("--model=deploy.prototxt", *flags, "photos/red"), want)
        swapped = self.classify(
            "--model=deploy.prototxt", *flags, "--rgb", "--top=1", "photos/red/1.png"
        )
        self.assertIn('"blue"', swapped)
        files = [
            "deploy.prototxt",
            "snap_iter_3.caffemodel",
            "mean",
            "colours/labels.txt",
            "photos/red/1.png",
        ]
        self.assertIn('1.0000 - "red"', self.run_crema("classification", *files, status=0)[0])

    def classify_with(self, layers, *flags, status=0):
        """Returns stdout and stderr, for a net with no weights whose "means" are the channels'."""
        (self.root / "other.prototxt").write_text(CHANNEL_MEANS + layers)
        arguments = ["--model=other.prototxt", *flags, "photos/red/1.png"]
        return self.run_crema("classify", *arguments, status=status)

    def test_warns_of_raw_pixels(self):
        self.assertIn("gets raw pixels", self.classify_with("")[1])
        for flag in "--scale=1", "--mean_value=3", "--mean_file=mean":
            self.assertNotIn("raw pixels", self.classify_with("", flag)[1])

    def test_ranks_the_softmax_of_a_net_that_also_gives_boxes(self):
        layers = """
layer { name: "prob" type: "Softmax" bottom: "means" top: "prob" }
layer { name: "box" type: "Tile" bottom: "means" top: "box" tile_param { tiles: 4 } }"""
        self.assertEqual(self.classify_with(layers)[0].splitlines()[1], '1.0000 - "2"')

    def test_refuses_detections_and_maps(self):
        detector = """
layer { name: "parts" type: "Slice" bottom: "means" top: "one" top: "scores"
        slice_param { slice_point: 1 } }
layer { name: "boxes" type: "Tile" bottom: "one" top: "boxes" tile_param { tiles: 4 } }
layer { name: "priors" type: "PriorBox" bottom: "means" bottom: "data" top: "priors"
        prior_box_param { min_size: 4 } }
layer { name: "found" type: "DetectionOutput" bottom: "boxes" bottom: "scores" bottom: "priors"
        top: "found" detection_output_param { num_classes: 2 } }
layer { name: "flat" type: "Flatten" bottom: "found" top: "flat" }"""
        segmenter = 'layer { name: "map" type: "Softmax" bottom: "data" top: "map" }'
        for layers, complaint in (
            (detector, 'layer "found": gives a row for each thing that it finds'),
            (segmenter, 'layer "map": gives (1, 3, 6, 6) for an image'),
        ):
            self.assertIn(complaint, self.classify_with(layers, status=1)[1])

    def test_refuses(self):
        command = "classify --model=deploy.prototxt --weights=snap_iter_3.caffemodel "
        (self.root / "three").write_text("a\nb\nc\n")
        self.assert_refused(
            command + "--labels=three photos", "three: names 3 classes, but the net has 2"
        )
        self.assert_refused(command + "--resize=3 photos", "images of 3x3 do not cover")
        self.assert_refused(
            command + "--mean_value=1,x photos", '--mean_value needs a number where it has "x"'
        )
        self.assert_refused(command + "three", "three: ")


class DescribeTest(ProjectTest):
    def describe(self, text, *flags):
        (self.root / "other.prototxt").write_bytes(
            text if isinstance(text, bytes) else text.encode()
        )
        return json.loads(
            self.run_crema("describe", "other.prototxt", "--json", *flags, status=0)[0]
        )

    def test_counts(self):
        net = self.describe(NET, "--phase=TRAIN")
        self.assertEqual([net["outputs"], net["parameters"]], [{"loss": []}, 40 + 34])
        self.assertEqual(net["flops"], 2 * 4 * (16 * 9 + 32))
        self.assertEqual(net["layers"][1]["tops"], {"conv": [4, 4, 2, 2]})
        self.assertRegex(
            self.run_crema("describe", "net.prototxt", status=0)[0],
            r"conv +Convolution +40 +1,152  conv \(4, 4, 2, 2\)",
        )

    def test_what_is_missing_leaves_shapes_unknown(self):
        net = self.describe(NET.replace('"db"', '"gone"'))
        self.assertEqual([net["outputs"], net["flops"]], [{"accuracy": None, "loss": None}, None])
        python = 'layer { type: "Python" bottom: "other" top: "p" python_param { module: "m" } }'
        self.assertEqual(self.describe(DOUBLING + python)["outputs"], {"größe": [1], "p": None})
        (self.root / "net.prototxt").write_text(
            NET.replace('"db"', '"gone"').replace('"ReLU"', '"Relu"')
        )
        self.assert_refused("describe net.prototxt", 'layer "relu": type "Relu" is unknown')

    def test_shows_the_rest_of_a_net_that_it_refuses(self):
        (self.root / "net.prototxt").write_text(
            'input: "x" input_shape { dim: [2, 3] }\n'
            'layer { name: "a" type: "Wobble" bottom: "x" top: "a" }\n'
            'layer { name: "b" type: "ReLU" bottom: "x" top: "b" relu_param { wobble: 1 } }\n'
            'layer { name: "c" type: "TanH" bottom: "x" top: "c" }\n'
            'layer { name: "d" type: "Judder" include { phase: TRAIN } judder_param {} }\n'
        )
        stdout, _ = self.run_crema("describe", "net.prototxt", "--json", status=1)
        self.assertEqual(json.loads(stdout)["outputs"], {"a": None, "b": None, "c": [2, 3]})
        (self.root / "solver.prototxt").write_text('net: "net.prototxt" lr_policy: "fixed"')
        for command in ("describe net.prototxt", "time net.prototxt", "train solver.prototxt"):
            self.assert_refused(
                command,
                'net.prototxt:2: layer "a": type "Wobble" is unknown. The file also needs wobble '
                '(line 3), judder_param (line 5), type "Judder" (line 5). A plugin can add a layer',
            )

    def test_allocates_nothing(self):
        text = 'input: "x" input_shape { dim: [100000, 130000] } '
        text += 'layer { name: "\xe9" type: "InnerProduct"'
        net = self.describe(
            (text + ' bottom: "x" top: "y" inner_product_param { num_output: 130000 } }').encode(
                "latin-1"
            )
        )
        self.assertEqual(net["weight_bytes"], 4 * 130001 * 130000)
        self.assertEqual(net["blob_bytes"], 8 * 100000 * 130000)

    def test_draws_names_as_text(self):
        name = r'a\N"] -> <b>&amp; {|}\ '.strip()
        (self.root / "net.prototxt").write_text(NET.replace('"relu"', json.dumps(name)))
        self.log_of("draw", "net.prototxt", "--output=net.dot", "--rankdir=LR")
        svg = subprocess.run(
            ["dot", "-Tsvg", self.root / "net.dot"], capture_output=True, check=True
        ).stdout
        texts = [
            element.text for element in ET.fromstring(svg).iter() if element.tag.endswith("text")
        ]
        self.assertIn(name, texts)
        self.assertEqual(texts.count("(4, 4, 2, 2)"), 2)
        self.assert_refused("draw net.prototxt --output=net.png", "dot -Tpng")


if __name__ == "__main__":
    unittest.main()
