"""The caffe module, against what Caffe 1.0 gave for scenarios.py."""

import contextlib
import gc
import io
import json
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import caffe
import cv2
import numpy as np
from caffe import layers as L

import scenarios
from scenarios import branching, noise, open_net

HERE = Path(__file__).resolve().parent


class Failing(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(1)

    def forward(self, bottom, top):
        if bottom[0].data[0] < 0:
            raise ZeroDivisionError("of its own")
        top[0].data[...] = 1


class PycaffeTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))

    def test_gives_caffes_numbers(self):
        recorded = json.loads((HERE / "recorded.json").read_text())
        self.assertEqual(list(recorded), [each.__name__ for each in scenarios.SCENARIOS])
        for each in scenarios.SCENARIOS:
            results = scenarios.run(each)
            for key, want in recorded[each.__name__].items():
                with self.subTest(each.__name__, key=key):
                    if key == "names":
                        self.assertEqual(results[key], want)
                    else:
                        self.assertEqual(np.shape(results[key]), np.shape(want))
                        np.testing.assert_allclose(results[key], want, rtol=1e-4, atol=1e-5)

    def test_mistakes_are_exceptions(self):
        with self.assertRaisesRegex(RuntimeError, "missing.prototxt"):
            caffe.Net("missing.prototxt", caffe.TEST)
        net = open_net(branching(1, 3, 8, 8))
        with self.assertRaisesRegex(RuntimeError, "reshape the blob first"):
            net.forward(data=noise(1, 2, 3, 8, 8))
        with self.assertRaisesRegex(RuntimeError, "negative"):
            net.blobs["data"].reshape(-1)
        net.blobs["data"].reshape(1, 2, 8, 8)
        with self.assertRaisesRegex(RuntimeError, r'net.prototxt:\d+: layer "conv1"'):
            net.forward()
        net.params["conv1"] = net.params["left"]
        with self.assertRaisesRegex(RuntimeError, "was replaced"):
            net.forward()

    def test_a_view_outlives_its_blobs_growth_and_its_net(self):
        net = open_net(branching(1, 3, 8, 8))
        view = net.blobs["data"].data
        view[...] = 7
        net.blobs["data"].reshape(9, 3, 80, 80)
        net.forward()
        del net
        gc.collect()
        self.assertEqual(view.sum(), 7 * view.size)

    def test_an_input_is_overwritten_in_place(self):
        n = caffe.NetSpec()
        n.data = L.Input(shape={"dim": [1]})
        n.twice = L.Power(n.data, scale=2, in_place=True)
        net = open_net(n)
        net.blobs["data"].reshape(2)
        self.assertEqual(net.forward(data=np.array([1, 3]))["data"].tolist(), [2, 6])

    def test_nets_share_weights_and_see_writes_through_either(self):
        first, second = (open_net(branching(1, 3, 8, 8)) for _ in range(2))
        kept = first.params["conv1"][0].data
        second.share_with(first)
        image = noise(1, 1, 3, 8, 8)
        before = second.forward(data=image)["prob"].copy()
        kept *= -1
        after = second.forward()["prob"]
        self.assertFalse(np.allclose(before, after))
        np.testing.assert_array_equal(after, first.forward(data=image)["prob"])

    def test_a_python_layers_exception_comes_through(self):
        n = caffe.NetSpec()
        n.data = L.Input(shape={"dim": [1]})
        n.out = L.Python(n.data, module="__main__", layer="Failing")
        net = open_net(n)
        with self.assertRaisesRegex(ZeroDivisionError, "of its own"):
            net.forward(data=np.array([-1]))
        self.assertEqual(net.forward(data=np.array([1]))["out"], 1)
        n.out = L.Python(n.data, module="absent", layer="Failing")
        with self.assertRaisesRegex(RuntimeError, r':\d+: layer "out": module "absent" cannot be'):
            open_net(n)

    def test_a_manual_update_is_a_step(self):
        solvers = [caffe.SGDSolver(scenarios.python_layers_solver()) for _ in range(2)]
        for solver in solvers:
            scenarios.seed_weights(solver.net)
            solver.param.base_lr = 0.25
        solvers[0].step(1)
        solvers[1].net.forward()
        solvers[1].net.backward()
        solvers[1].apply_update()
        self.assertEqual([solvers[1].iter, solvers[1].lr], [1, 0.25])
        np.testing.assert_array_equal(*(solver.net.params["conv"][0].data for solver in solvers))

    def test_the_command_runs_python_layers(self):
        Path("scenarios.py").write_bytes((HERE / "scenarios.py").read_bytes())
        command = [
            sys.executable,
            "-B",
            "-P",
            "-m",
            "crema",
            "train",
            scenarios.python_layers_solver(),
        ]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertIn("Optimization Done.", done.stderr)
        self.assertTrue(Path("run_iter_7.caffemodel").exists())
        Path("scenarios.py").unlink()
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual((done.returncode, "cannot be imported" in done.stderr), (1, True))

    def test_images_load_as_rgb_from_zero_to_one(self):
        encoded = cv2.imencode(".png", np.array([[[0, 51, 255]]], np.uint8))[1].tobytes()
        Path("pixel.png").write_bytes(encoded)
        np.testing.assert_allclose(caffe.io.load_image("pixel.png"), [[[1, 0.2, 0]]])
        grey = caffe.io.load_image(io.BytesIO(encoded), color=False)
        np.testing.assert_allclose(grey, [[[0.2125 + 0.2 * 0.7154]]], rtol=1e-6)


if __name__ == "__main__":
    unittest.main()
