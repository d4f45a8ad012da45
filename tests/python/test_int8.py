"""calibrate, and int8 through the commands and both Python modules."""

import os
import re
import shutil
import unittest
from pathlib import Path
from unittest import mock

import caffe
import crema
import cv2
import numpy as np

from project import ProjectTest

# Its inner products are wide enough to be faster in int8 on any x86 CPU.
BODY = """
layer { name: "conv" type: "Convolution" bottom: "data" top: "conv"
        convolution_param { num_output: 64 kernel_size: 3 weight_filler { type: "xavier" } } }
layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }
layer { name: "wide" type: "InnerProduct" bottom: "conv" top: "wide"
        inner_product_param { num_output: 128 weight_filler { type: "xavier" } } }
layer { name: "fc" type: "InnerProduct" bottom: "wide" top: "fc"
        inner_product_param { num_output: 2 weight_filler { type: "xavier" } } }
"""
TRAINING = f"""
layer {{ name: "images" type: "Data" top: "data" top: "label"
        data_param {{ source: "db" batch_size: 4 }} transform_param {{ scale: 0.01 }} }}
{BODY}
layer {{ name: "accuracy" type: "Accuracy" bottom: "fc" bottom: "label" top: "accuracy" }}
layer {{ name: "loss" type: "SoftmaxWithLoss" bottom: "fc" bottom: "label" top: "loss" }}
"""
DEPLOY = 'input: "data" input_shape { dim: [1, 1, 4, 4] }' + BODY
WEIGHTS = "--weights=snap_iter_40.caffemodel"
INT8 = "--precision=int8 --calibration=net.calibration"
RUN = f"run --model=deploy.prototxt {WEIGHTS} --input=x.npy --output=y.npz"


class Int8Test(ProjectTest):
    def setUp(self):
        super().setUp()
        (self.root / "net.prototxt").write_text(TRAINING)
        (self.root / "deploy.prototxt").write_text(DEPLOY)
        self.train()
        self.x = np.random.default_rng(0).uniform(0, 0.6, (5, 1, 4, 4)).astype(np.float32)
        self.x[:, :, :2] += 1.5
        np.save(self.root / "x.npy", self.x)
        self.table = self.calibrate("--model=net.prototxt --iterations=3")

    def calibrate(self, flags):
        command = f"calibrate {WEIGHTS} --output=net.calibration {flags}"
        return self.run_crema(*command.split(), status=0)[0]

    def scores(self, flags=""):
        self.log_of(*f"{RUN} {flags}".split())
        with np.load(self.root / "y.npz") as archive:
            return archive["fc"]

    def assert_rounded(self, got):
        want = self.scores()
        self.assertFalse(np.allclose(got, want, rtol=1e-5, atol=0))
        np.testing.assert_allclose(got, want, atol=0.03 * np.abs(want).max())

    def test_one_file_serves_the_training_net_and_the_deploy_net(self):
        for layer in ("conv", "wide", "fc"):
            self.assertRegex(self.table, rf"(?m)^{layer} +int8 +\d\.\d\d%$")
        self.assertRegex(self.table, r"\nOutput +Error\nfc +\d\.\d\d%\n\nWith every layer in int8")
        log = self.log_of(*f"test --model=net.prototxt {WEIGHTS} --iterations=0 {INT8}".split())
        self.assert_lines(log, "accuracy = 1")
        self.assert_rounded(self.scores(INT8))
        np.testing.assert_array_equal(self.scores(INT8), self.scores(f"{INT8} --optimize=false"))
        log = self.log_of(*f"time --model=deploy.prototxt --iterations=1 {INT8}".split())
        self.assertRegex(log, r"wide\tforward: .* int8 ")

    def test_calibrates_from_arrays_and_from_images(self):
        (self.root / "photos").mkdir()
        for index, image in enumerate(self.x):
            cv2.imwrite(str(self.root / f"photos/{index}.png"), (100 * image[0]).astype(np.uint8))
        for flags in (
            "--model=deploy.prototxt --input=data=x.npy --range=minmax",
            "--model=deploy.prototxt --scale=0.01 --range=percentile photos",
            "--model=net.prototxt --range=mse photos",
        ):
            self.calibrate(flags)
            self.assert_rounded(self.scores(INT8))
        command = f"classify --model=net.prototxt {WEIGHTS} {INT8} photos/0.png"
        self.assertRegex(self.run_crema(*command.split(), status=0)[0], r'\n[01]\.\d+ - "0"\n.*"1"')

    def test_layers_stay_in_float32_for_the_tolerance_or_by_an_edit(self):
        file = self.root / "net.calibration"
        file.write_bytes(b"\xef\xbb\xbf" + file.read_bytes().replace(b"INT8", b"FLOAT32"))
        np.testing.assert_array_equal(self.scores(INT8), self.scores())
        table = self.calibrate("--model=net.prototxt --iterations=1 --tolerance=0")
        self.assertIn('These layers stay in float32: "conv" "wide" "fc"', table)
        np.testing.assert_array_equal(self.scores(INT8), self.scores())

    def test_a_variable_runs_even_the_slower_layers_in_int8(self):
        with mock.patch.dict(os.environ, CREMA_DISABLE="float_layers"):
            log = self.log_of(*f"time --model=deploy.prototxt --iterations=1 {INT8}".split())
            self.assert_rounded(self.scores(INT8))
        for step in (r"conv\+relu", "wide", "fc"):
            self.assertRegex(log, rf"{step}\tforward: .* int8 ")

    def test_refuses_a_damaged_or_foreign_file(self):
        file = self.root / "net.calibration"
        good = file.read_text()
        for text, complaint in (
            ("", "net.calibration: names no layers"),
            (good[:-9], "net.calibration:"),
            (DEPLOY, "net.calibration:1"),
            (re.sub(r"scale: \S+", "scale: nan", good), 'net.calibration:2: blob "conv": scale'),
            (re.sub(r"zero_point: \d+", "zero_point: 256", good), "must be from 0 to 255"),
            (good.replace("input_mean: [", "input_mean: [1, "), "input_mean has 129 values"),
            (good.replace('layer { name: "', 'layer { name: "other'), "none of this net's layers"),
            (good + good, "is given twice"),
        ):
            file.write_text(text)
            self.assert_refused(f"{RUN} {INT8}", complaint)
        file.write_text(good[: good.index('layer { name: "wide"')])
        self.assertIn('they run in float32: "wide"', self.log_of(*f"{RUN} {INT8}".split()))
        file.write_text(good)
        self.write_solver(random_seed=2)
        self.train()
        self.assert_refused(f"{RUN} {INT8}", 'layer "conv": was calibrated with other weights')

    def test_refuses_what_int8_cannot_do(self):
        self.assert_refused(f"train --solver=solver.prototxt {INT8}", "only for inference")
        self.assert_refused(f"time --model=net.prototxt --phase=TRAIN {INT8}", "only for inference")
        self.assert_refused(f"{RUN} {INT8} --gpu=0", "only on the CPU")
        self.assert_refused(f"{RUN} --precision=int8", "needs a calibration file")
        self.assert_refused(f"{RUN} --calibration=net.calibration", "only for the precision int8")
        calibrate = f"calibrate --model=deploy.prototxt {WEIGHTS} --output=net.calibration"
        self.assert_refused(calibrate, "has no data of its own")
        good = self.read("net.calibration")
        self.x[3, 0, 1, 1] = np.nan
        np.save(self.root / "x.npy", self.x)
        self.assert_refused(f"{calibrate} --input=x.npy", "not finite in batch 3")
        self.assertEqual(self.read("net.calibration"), good)
        self.assert_refused(f"{RUN} {INT8}", "not finite, which int8 cannot hold")

    def test_a_constant_input_gives_the_right_result(self):
        for constant in (0, 2):
            np.save(self.root / "x.npy", np.full((1, 1, 4, 4), constant, np.float32))
            self.calibrate("--model=deploy.prototxt --input=x.npy")
            want = self.scores()
            np.testing.assert_allclose(self.scores(INT8), want, atol=0.1 * np.abs(want).max())

    def test_the_modules_give_what_the_command_gives(self):
        want, file = self.scores(INT8), self.root / "net.calibration"
        files = str(self.root / "deploy.prototxt"), str(self.root / "snap_iter_40.caffemodel")
        network = crema.Network(*files, crema.Options(precision="int8", calibration=file))
        np.testing.assert_array_equal(crema.Session(network).run({"data": self.x})["fc"], want)

        other = self.root / "other.calibration"
        other.write_text('layer { name: "conv" weights: "0" }')
        variables = {"CREMA_PRECISION": "int8", "CREMA_CALIBRATION": f"{other},{file}"}
        with mock.patch.dict(os.environ, variables):
            net = caffe.Net(*files, caffe.TEST)
            with self.assertRaisesRegex(RuntimeError, "only for inference"):
                caffe.Net(*files, caffe.TRAIN)
        net.blobs["data"].reshape(*self.x.shape)
        np.testing.assert_array_equal(net.forward(data=self.x)["fc"], want)
        self.assertEqual(net.blobs["conv"].data.shape, (5, 64, 2, 2))
        self.assert_rounded(net.forward()["fc"])
        with self.assertRaisesRegex(RuntimeError, "only for inference"):
            net.backward()
        net.params["fc"][1].data[...] += 1
        with self.assertRaisesRegex(RuntimeError, "calibrated with other weights"):
            net.forward()

    def test_reads_a_stored_calibration(self):
        shutil.copytree(
            Path(__file__).with_name("fixtures") / "int8", self.root, dirs_exist_ok=True
        )
        self.assert_rounded(self.scores(INT8))


if __name__ == "__main__":
    unittest.main()
