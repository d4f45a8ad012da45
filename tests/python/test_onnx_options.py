"""export_onnx's flags: operator sets, int8, training nets, preprocessing and labels."""

import json
import os
import re
import subprocess
import unittest
from pathlib import Path

import caffe
import cv2
import numpy as np

import onnx

from exported_nets import ExportTest, open_session, operators, run_by_name
from project import CREMA, NET, ProjectTest
from single_layers import layer

ZOO = Path(__file__).resolve().parents[2] / "models"
WEIGHTS = "--weights=snap_iter_40.caffemodel"


def convolution(bottom, top, settings="", kind="Convolution"):
    block = f"convolution_param {{ num_output: 8 kernel_size: 3 pad: 1 {settings} }}"
    return layer(kind, block, bottom, top)


class OpsetTest(ExportTest):
    def test_every_opset_has_the_operators_whose_spelling_changes(self):
        layers = (
            layer("Softmax", "", "x0", "softmax")
            + layer("Slice", "", "x0", "first second")
            + layer("MVN", "", "first", "mvn")
            + layer("Normalize", "", "second", "unit")
            + layer("Scale", "", "x0", "scaled")
            + layer("Interp", "interp_param { zoom_factor: 2 }", "x0", "zoomed")
            + layer("Upsample", "upsample_param { scale: 2 }", "x0", "doubled")
            + layer("ArgMax", "argmax_param { out_max_val: true }", "x0", "best")
            + layer("Lstm", "lstm_param { num_output: 3 }", "x0", "sequence")
            + layer("Pooling", "pooling_param { kernel_size: 2 }", "x0", "pooled mask")
            + layer("Pooling", "pooling_param { pool: AVE kernel_size: 3 pad: 1 }", "x0", "mean")
        )
        images = self.noise(5, 4, 6, 8).round()
        self.assert_matches(layers, [images[:2]], [images[2:]], opsets=range(11, 22))
        self.assertEqual(onnx.load(self.root / "net.onnx").opset_import[0].version, 21)

    def test_flags_that_cannot_be_met(self):
        self.write(layer("ReLU"), [self.noise(2, 3)])
        self.assert_refused("--opset must be from 11 to 21, not 10", "--opset=10")
        self.assert_refused("--opset must be from 11 to 21, not 22", "--opset=22")
        self.assert_refused("int8 needs --opset=13", "--calibration=any", "--opset=12")
        self.assert_refused("not a batch of grey or colour images", "--preprocess", "--scale=1")

    def test_a_precision_that_it_cannot_write_is_only_a_warning(self):
        self.write(layer("ReLU"), [self.noise(2, 3)])
        for flag in "--precision=fp16", "--precision=int8":
            done = self.export(flag)
            self.assertEqual(done.returncode, 0)
            self.assertIn("--precision has no effect", done.stderr)

    def test_all_layers_with_no_form_are_named_at_once(self):
        noise = 'dummy_data_param { shape { dim: 1 } data_filler { type: "uniform" } }'
        memory = "memory_data_param { batch_size: 1 channels: 1 height: 1 width: 1 }"
        self.write(
            layer("Dropout", "phase: TRAIN", tops="dropped")
            + layer("ReLU")
            + layer("MemoryData", memory, "", "data label")
            + layer("DummyData", noise, "", "noise"),
            [self.noise(2, 3)],
        )
        self.assert_refused(
            r'^\S+net.prototxt:2: layer "dropped": dropping values at random has no ONNX form\n'
            r'\S+:4: layer "data label": type "MemoryData" has no ONNX form; export a deploy.*\n'
            r'\S+:5: layer "noise": drawing values at random has no ONNX form\n$'
        )


class Int8Test(ExportTest):
    def crema(self, *arguments):
        flags = [f"--model={self.model}", f"--weights={self.weights}", "--input=x0=x.npy"]
        subprocess.run(
            [CREMA, *arguments, *flags],
            cwd=self.root,
            env=os.environ | {"CREMA_DISABLE": "float_layers"},
            check=True,
            capture_output=True,
        )

    def calibrate(self, layers):
        inputs = self.write(layers, [self.noise(8, 4, 6, 6) + 0.5])
        np.save(self.root / "x.npy", inputs["x0"])
        self.crema("calibrate", "--output=net.calibration", "--tolerance=100")
        return inputs

    def assert_rounds_as_crema(self, inputs, *flags):
        self.crema("run", "--output=y.npz", "--precision=int8", "--calibration=net.calibration")
        with np.load(self.root / "y.npz") as archive:
            want = archive["y"]
        rounding = np.linalg.norm(want - self.in_crema(inputs)["y"])
        fused = self.exported("--precision=int8", "--calibration=net.calibration", *flags)
        # ONNX Runtime's own int8 kernels round the biases too.
        self.assertLess(np.linalg.norm(fused.run(["y"], inputs)[0] - want), rounding)
        got = open_session(self.root / "net.onnx", optimizes=False).run(["y"], inputs)[0]
        self.assertLess(np.linalg.norm(got - want), 0.2 * rounding)

    def test_each_kind_of_product(self):
        for layers in (
            convolution("x0", "y", "group: 2 bias_term: false"),
            convolution("x0", "y", "stride: 2", "Deconvolution"),
            convolution("x0", "y", "stride: 2 group: 2", "Deconvolution"),
            layer("InnerProduct", "inner_product_param { num_output: 5 }"),
            layer("InnerProduct", "inner_product_param { num_output: 5 transpose: true }"),
        ):
            with self.subTest(layers):
                self.assert_rounds_as_crema(self.calibrate(layers))
                stored = onnx.load(self.root / "net.onnx").graph.initializer
                largest = max(stored, key=lambda tensor: np.prod(tensor.dims))
                self.assertEqual(largest.data_type, onnx.TensorProto.UINT8)

    def test_a_net_with_branches_and_a_layer_in_float32(self):
        inputs = self.calibrate(
            convolution("x0", "a")
            + layer("BatchNorm", "", "a", "normal")
            + layer("ReLU", "", "normal", "b")
            + convolution("b", "c", "group: 8")
            + layer("Eltwise", "", "b c", "sum")
            + convolution("sum", "d")
            + layer("Concat", "", "sum d", "joined")
            + layer("Pooling", "pooling_param { kernel_size: 2 stride: 2 }", "joined", "pooled")
            + convolution("pooled", "e")
            + layer("InnerProduct", "inner_product_param { num_output: 20 }", "e")
        )
        for opset in (13, 19, 21):
            self.assert_rounds_as_crema(inputs, f"--opset={opset}")
        before = operators(self.root / "net.onnx").count("DequantizeLinear")
        file = self.root / "net.calibration"
        file.write_text(re.sub(r'(name: "y".*)INT8', r"\1FLOAT32", file.read_text()))
        self.assert_rounds_as_crema(inputs)
        self.assertLess(operators(self.root / "net.onnx").count("DequantizeLinear"), before)

    def test_a_calibration_of_other_weights_is_refused(self):
        self.calibrate(convolution("x0", "y"))
        self.write_weights()
        self.assert_refused("was calibrated with other weights", "--calibration=net.calibration")


class TrainingNetTest(ProjectTest):
    def setUp(self):
        super().setUp()
        self.train()
        self.random = np.random.default_rng(0)

    def exported(self, flags=""):
        command = f"export_onnx --model=net.prototxt {WEIGHTS} --output=net.onnx {flags}"
        self.log = self.log_of(*command.split())
        return open_session(self.root / "net.onnx")

    def classified(self, image, flags=""):
        """The probabilities that `classify` prints, by class."""
        cv2.imwrite(str(self.root / "image.png"), image)
        command = f"classify --model=net.prototxt {WEIGHTS} {flags} image.png"
        rows = re.findall(r'(\S+) - "(\d)"', self.run_crema(*command.split(), status=0)[0])
        return [float(score) for score, _ in sorted(rows, key=lambda row: row[1])]

    def image(self, *shape):
        return self.random.integers(80, 130, shape, np.uint8)

    def test_it_gives_what_classify_does(self):
        session, image = self.exported(), self.image(4, 4)
        self.assertIn("already prepared, with transform_param { scale: 0.01 }", self.log)
        self.assertEqual(
            [(each.name, each.shape) for each in session.get_inputs() + session.get_outputs()],
            [("data", ["batch", 1, 4, 4]), ("prob", ["batch", 2])],
        )
        got = session.run(None, {"data": image[None, None] * np.float32(0.01)})[0]
        np.testing.assert_allclose(got[0], self.classified(image), atol=1e-4)

    def test_side_branches_are_left_out(self):
        side = layer("Dropout", "phase: TRAIN", "conv", "side")
        side += layer("Softmax", "", "side", "prob")
        (self.root / "net.prototxt").write_text(NET + side)
        self.assertEqual([each.name for each in self.exported().get_outputs()], ["prob_"])
        self.assertEqual(operators(self.root / "net.onnx").count("Softmax"), 1)

    def test_with_another_loss_the_outputs_are_the_last_blobs_that_need_no_labels(self):
        net = NET.replace("SoftmaxWithLoss", "HingeLoss")
        net += layer("Scale", "scale_param { axis: 0 }", "fc label", "weighted")
        (self.root / "net.prototxt").write_text(net)
        session = self.exported()
        names = [each.name for each in session.get_inputs() + session.get_outputs()]
        self.assertEqual(names, ["data", "fc"])

    def test_preprocessing_takes_images_of_any_size(self):
        self.log_of("compute_image_mean", "db", "mean.binaryproto")
        for flags in ("", "--mean_file=mean.binaryproto", "--mean_value=99 --scale=0.02"):
            session = self.exported(f"--preprocess {flags}")
            self.assertEqual(session.get_inputs()[0].shape, ["batch", "height", "width", 1])
            for image in self.image(4, 4), self.image(9, 7), self.image(3, 2):
                got = session.run(None, {"image": image[None, ..., None]})[0]
                # A resized pixel may be rounded the other way.
                tolerance = 1e-4 if image.shape == (4, 4) else 1e-2
                np.testing.assert_allclose(got[0], self.classified(image, flags), atol=tolerance)

    def test_labels_come_from_the_database_or_the_flag(self):
        (self.root / "db/labels.txt").write_text("top\nbottom\n")
        (self.root / "names.txt").write_bytes('\ufeffsay "hi"\r\ncafé\r\n'.encode())
        for flags, want in (
            ("--preprocess", {"0": "top", "1": "bottom"}),
            ("--labels=names.txt", {"0": 'say "hi"', "1": "café"}),
        ):
            metadata = self.exported(flags).get_modelmeta().custom_metadata_map
            self.assertEqual(json.loads(metadata["labels"]), want)
        (self.root / "names.txt").write_text("one\n")
        self.assert_refused(
            f"export_onnx --model=net.prototxt {WEIGHTS} --output=net.onnx --labels=names.txt",
            "names 1 classes, but the net has 2",
        )


class PreprocessingTest(ExportTest):
    def test_each_step_against_opencv(self):
        self.write(layer("Power"), [self.noise(2, 3, 4, 5)])
        flags = ["--preprocess", "--rgb", "--resize=7x8", "--mean_value=1,20,300", "--scale=0.5"]
        images = self.random.integers(0, 256, (2, 11, 13, 3), np.uint8)
        resized = np.stack([cv2.resize(image, (8, 7)) for image in images])
        want = ((resized[:, 1:5, 1:6, ::-1] - [1, 20, 300]) * 0.5).transpose(0, 3, 1, 2)
        for opset in (11, 13, 21):
            got = self.exported(*flags, f"--opset={opset}").run(None, {"image": images})[0]
            np.testing.assert_allclose(got, want, atol=0.5)
            self.assertGreater((got == want).mean(), 0.7)
        session = self.exported(*flags, "--fixed_shapes")
        self.assertEqual(session.get_inputs()[0].shape, [2, 7, 8, 3])
        np.testing.assert_array_equal(session.run(None, {"image": resized})[0], want)


class ZooTest(ExportTest):
    def choose(self, name):
        self.model = ZOO / name / "deploy.prototxt"
        caffe.set_random_seed(1)
        net = caffe.Net(self.model, caffe.TEST)
        net.save(self.weights)
        return net.blobs["data"].shape

    def test_the_character_model(self):
        self.choose("char_lstm")
        text = self.random.integers(0, 49, (6, 2)).astype(np.float32)
        self.assert_runs_alike(self.exported(), {"data": text, "cont": np.ones_like(text)})

    def test_the_detector_has_its_labels(self):
        shape = self.choose("fashion_ssd")
        (self.root / "names.txt").write_text("shirt\nshoe\n")
        session = self.exported("--labels=names.txt")
        labels = session.get_modelmeta().custom_metadata_map["labels"]
        self.assertEqual(json.loads(labels), {"1": "shirt", "2": "shoe"})
        (rows,) = run_by_name(session, {"data": self.noise(*shape)}).values()
        self.assertEqual(rows.shape[3], 7)

    def test_the_detectors_training_net_gives_the_deploy_nets_rows(self):
        image = {"data": self.noise(*self.choose("fashion_ssd"))}
        want = run_by_name(self.exported(), image)
        self.model = ZOO / "fashion_ssd/train_val.prototxt"
        got = run_by_name(self.exported(), image)
        np.testing.assert_equal(got, want)


if __name__ == "__main__":
    unittest.main()
