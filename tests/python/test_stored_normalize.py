"""Files in which a Normalize layer with no settings has a learned scale.

fixtures/normalize/ was written by `crema train --solver=solver.prototxt` at commit 5276697, whose
layer had that blob, and `hdf5_iter_3.caffemodel.h5` by the same with HDF5 snapshots.
"""

import contextlib
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

import caffe
import crema
import numpy as np
import onnxruntime

from project import CREMA

FIXTURE = Path(__file__).resolve().parent / "fixtures" / "normalize"
WEIGHTS, STATE = "old_iter_3.caffemodel", "old_iter_3.solverstate"
X = np.array([[1, 2, 3, 4]], np.float32)
# What that commit's `crema run` gives for X.
RECORDED = [[0.30861095, 0.61722189, 0.92583287, 1.2344438]]


class StoredNormalizeTest(unittest.TestCase):
    def setUp(self):
        folder = self.enterContext(tempfile.TemporaryDirectory())
        shutil.copytree(FIXTURE, folder, dirs_exist_ok=True)
        self.enterContext(contextlib.chdir(folder))

    def assert_recorded(self, unit):
        np.testing.assert_allclose(unit, RECORDED, rtol=1e-6)

    def test_a_new_layer_has_no_weights(self):
        net = caffe.Net("deploy.prototxt", caffe.TEST)
        self.assertEqual(list(net.params), ["shift", "gain"])
        np.testing.assert_allclose(net.forward(x=X)["y"], X / np.linalg.norm(X), rtol=1e-6)

    def test_weights_give_the_same_outputs_however_they_are_loaded_and_saved_again(self):
        for weights in (WEIGHTS, "hdf5_iter_3.caffemodel.h5"):
            net = caffe.Net("deploy.prototxt", caffe.TEST)
            net.forward(x=X)
            net.copy_from(weights)
            self.assert_recorded(net.forward(x=X)["y"])
            net.save("again.caffemodel")
            net.save_hdf5("again.h5")
            for each in (weights, "again.caffemodel", "again.h5"):
                session = crema.Session(crema.Network("deploy.prototxt", each))
                self.assert_recorded(session.run({"x": X})["y"])

    def test_onnx_has_the_scale(self):
        flags = ["--model=deploy.prototxt", f"--weights={WEIGHTS}", "--output=net.onnx"]
        subprocess.run([CREMA, "export_onnx", *flags], check=True, capture_output=True)
        self.assert_recorded(onnxruntime.InferenceSession("net.onnx").run(["y"], {"x": X})[0])

    def test_training_resumes_and_its_own_snapshots_do_too(self):
        solver = caffe.get_solver("solver.prototxt")
        deployed = caffe.Net("deploy.prototxt", caffe.TEST)
        deployed.share_with(solver.net)
        solver.restore(STATE)
        self.assert_recorded(deployed.forward(x=X)["y"])
        solver.step(1)
        solver.snapshot()
        solver.step(1)
        resumed = caffe.get_solver("solver.prototxt")
        resumed.restore("old_iter_4.solverstate")
        resumed.step(1)
        for name, blobs in solver.net.params.items():
            np.testing.assert_array_equal(resumed.net.params[name][0].data, blobs[0].data)


if __name__ == "__main__":
    unittest.main()
