"""The code of the README and the tutorials, on tiny models, and a check that none is left out."""

import re
import unittest

import crema
import cv2
import numpy as np

import onnx

from manual import NOT_RUN, REPOSITORY, ManualTest, code_of
from onnx_graphs import Graph, in_onnx_runtime
from opencv_nets import caffemodel, inputs, layer, load, noise

# The pages that have code, but are not tutorials.
NOT_FOLLOWED = {
    "docs/commands.md": "It is a reference, whose blocks are synopses.",
    "docs/development.md": "It builds crema.",
    "docs/distributed.md": "It needs GPUs, several machines and Slurm.",
    "docs/extending.md": "It adds to crema's source. manual_test.cc checks its layer.",
    "docs/gpu.md": "It needs a GPU.",
    "docs/install.md": "It builds and installs crema, as scripts/package-check does.",
    "docs/performance.md": "It runs benchmarks, beside other frameworks.",
    "models/README.md": "It downloads weights and data, for which test_zoo_*.py have stand-ins.",
}
FOLLOWING = re.compile(r'(?:follow|numbers_from)\(\s*"(.+?)"(?:,\s+(only|without)="(.+?)")?')
CLASSES = ("cat", "dog", "fox")
MEAN = (104, 117, 123)
DATA = """\
layer { name: "data" type: "Data" top: "data" top: "label"
        data_param { source: "train_db" batch_size: 6 }
        transform_param { mean_value: [104, 117, 123] } }
"""
INPUT = 'input: "data" input_shape { dim: [1, 3, 8, 8] }\n'
LAYERS = """\
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 8 kernel_size: 3 weight_filler { type: "xavier" } } }
layer { name: "norm" type: "BatchNorm" bottom: "conv" top: "conv"
        batch_norm_param { moving_average_fraction: 0.5 } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "fc" type: "InnerProduct" bottom: "conv" top: "fc"
        inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
"""


class CoverageTest(unittest.TestCase):
    def test_each_page_with_code_is_followed_by_a_test_or_is_a_named_exception(self):
        pages = {
            str(page.relative_to(REPOSITORY))
            for pattern in ("*.md", "docs/**/*.md", "models/*.md")
            for page in REPOSITORY.glob(pattern)
            if code_of(page)
        }
        tests = "".join(path.read_text() for path in REPOSITORY.glob("tests/*/test_*.py"))
        calls = set(FOLLOWING.findall(tests))
        # A page that is followed in parts needs both: one section, and all the others.
        followed = {
            page
            for page, part, section in calls
            if not part or {(page, "only", section), (page, "without", section)} <= calls
        }
        self.assertEqual(pages - followed, set(NOT_FOLLOWED))

    def test_each_exception_names_exactly_one_block(self):
        for page, pieces in NOT_RUN.items():
            for piece in pieces:
                blocks = [block for block in code_of(REPOSITORY / page) if piece in block.text]
                self.assertEqual(len(blocks), 1, f"{page}: {piece}")


class ClassifierTest(ManualTest):
    def setUp(self):
        """Trains net.caffemodel to tell blue cats from green dogs and red foxes."""
        super().setUp()
        images = np.random.default_rng(0).integers(0, 60, (3, 2, 8, 8, 3), np.uint8)
        for label, name in enumerate(CLASSES):
            images[label, ..., label] += 190
            (self.root / "photos" / name).mkdir(parents=True)
            for index, image in enumerate(images[label]):
                cv2.imwrite(str(self.root / f"photos/{name}/{index}.png"), image)
        cv2.imwrite(str(self.root / "cat.jpg"), images[0, 0])
        self.images = (images[:, 0] - np.float32(MEAN)).transpose(0, 3, 1, 2)
        np.save(self.root / "images.npy", self.images)
        scores = layer("loss", "SoftmaxWithLoss", "fc label")
        scores += layer("accuracy", "Accuracy", "fc label")
        (self.root / "train_val.prototxt").write_text(DATA + LAYERS + scores)
        (self.root / "deploy.prototxt").write_text(INPUT + LAYERS + layer("prob", "Softmax", "fc"))
        self.write_solver(net='"train_val.prototxt"', base_lr=0.001)
        self.log_of("convert_imageset", "photos", "train_db")
        self.train()
        (self.root / "snap_iter_40.caffemodel").rename(self.root / "net.caffemodel")
        self.probabilities = self.output_of("deploy.prototxt", "net.caffemodel", self.images)

    def output_of(self, model, weights, data):
        network = crema.Network(self.root / model, self.root / weights)
        (output,) = crema.Session(network).run({network.inputs[0]: data}).values()
        return output

    def test_the_readme_runs_converts_and_calls_an_old_model(self):
        stdout, stderr = self.follow("README.md", without="Train on my images")
        self.assertRegex(stdout, r"cat\.jpg.*\n *[\d.]+\W+0\b")
        self.assertEqual(re.findall(r"\] accuracy = (\S+)", stderr), ["1"])
        self.assertEqual(self.files("snap*.caffemodel"), ["snap_iter_40.caffemodel"])
        imported = self.output_of("imported.prototxt", "imported.caffemodel", self.images)
        np.testing.assert_allclose(imported, self.probabilities, atol=1e-5)
        self.assertEqual(stdout.splitlines()[-1], "[0 1 2]")

    def test_int8_keeps_the_accuracy(self):
        _, stderr = self.follow("docs/int8.md")
        self.assertIn(b"precision: INT8", self.read("net.calibration"))
        self.assertEqual(re.findall(r"\] accuracy = (\S+)", stderr), ["1"])
        self.assertEqual(stderr.count("Average Forward pass"), 2)
        self.assertNotIn("has no effect", stderr)

    def test_the_exported_files_name_the_class_and_run_in_int8(self):
        stdout, _ = self.follow("docs/onnx-export.md")
        self.assertIn("cat", stdout.splitlines())
        model = onnx.load(self.root / "net.onnx")
        self.assertIn("QuantizeLinear", [node.op_type for node in model.graph.node])
        rounded = in_onnx_runtime(model, {"data": self.images})["prob"]
        np.testing.assert_allclose(rounded, self.probabilities, atol=0.02)

    def test_an_imported_model_gives_what_onnx_runtime_does(self):
        graph = Graph()
        features = graph.Conv(graph.input(3, 3, 8, 8, name="x"), graph.noise(4, 3, 3, 3))
        model = graph.model(graph.GlobalAveragePool(graph.Relu(features)))
        onnx.save(model, self.root / "resnet50.onnx")
        self.follow("docs/onnx-import.md", only="Importing")
        (want,) = in_onnx_runtime(model, {"x": self.images}).values()
        got = self.output_of("net.prototxt", "net.caffemodel", self.images)
        np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-3)

    def test_a_simplified_net_gives_the_same_probabilities(self):
        self.follow("docs/onnx-import.md", without="Importing")
        self.assertNotIn(b"BatchNorm", self.read("deploy.prototxt"))
        simplified = self.output_of("deploy.prototxt", "deploy.caffemodel", self.images)
        np.testing.assert_allclose(simplified, self.probabilities, atol=1e-5)


class OpenCVPageTest(ManualTest):
    def test_the_script_prints_opencvs_boxes_and_its_class_replaces_crop(self):
        head = "convolution_param { num_output: %d kernel_size: 1 stride: 150 bias_term: false }"
        priors = "prior_box_param { min_size: 60 variance: 0.1 }"
        boxes = """detection_output_param { num_classes: 2 code_type: CENTER_SIZE keep_top_k: 4
            share_location: true background_label_id: 0 nms_param { nms_threshold: 0.5 } }"""
        text = (
            inputs(["data"])
            + layer("loc", "Convolution", "data", head % 4)
            + layer("conf", "Convolution", "data", head % 2)
            + layer("priors", "PriorBox", "loc data", priors)
            + layer("offsets", "Flatten", "loc")
            + layer("logits", "Flatten", "conf")
            + layer("scores", "Sigmoid", "logits")
            + layer("boxes", "DetectionOutput", "offsets scores priors", boxes)
        )
        weights = [("loc", [noise(4, 3, 1, 1) / 100]), ("conf", [noise(2, 3, 1, 1) / 100])]
        (self.root / "deploy.prototxt").write_text(text)
        (self.root / "res10_300x300_ssd.caffemodel").write_bytes(caffemodel(weights))
        picture = str(self.root / "people.jpg")
        cv2.imwrite(picture, np.random.default_rng(0).integers(0, 255, (30, 40, 3), np.uint8))
        theirs = load(cv2.dnn, text, weights)
        theirs.setInput(cv2.dnn.blobFromImage(cv2.imread(picture), 1, (300, 300), (104, 177, 123)))
        want = [row[3:] for row in theirs.forward()[0, 0] if row[2] > 0.5]

        stdout, _ = self.follow("docs/opencv.md")
        self.assertIsInstance(self.python_names["net"], crema.dnn.Net)
        self.assertTrue(want)
        np.testing.assert_allclose(np.loadtxt(stdout.splitlines(), ndmin=2), want, atol=1e-5)

        # The page's class ignores the offset, unlike the built-in layer.
        crop = layer("crop", "Crop", "large small", "crop_param { offset: 1 }")
        net = load(cv2.dnn, inputs(["large", "small"]) + crop)
        large = noise(1, 2, 5, 5)
        net.setInput(large, "large")
        net.setInput(noise(1, 2, 3, 2), "small")
        np.testing.assert_array_equal(net.forward(), large[:, :, :3, :2])


if __name__ == "__main__":
    unittest.main()
