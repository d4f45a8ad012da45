"""Scripts that train a detector step by step get what the command gets."""

import contextlib
import unittest

import caffe
import numpy as np

from small_detectors import ScenesTest


class DetectorScriptsTest(ScenesTest):
    def assert_callbacks_change_nothing(self):
        """With a callback, each step is the net's own forward and backward, and then an update."""
        self.write_solver(lr_policy='"plateau"', plateau_winsize=[1, 2], gamma=0.5, base_lr=0.02)
        self.assertIn("Plateau Status", self.train())
        with contextlib.chdir(self.root):
            want = caffe.Net("net.prototxt", "snap_iter_40.caffemodel", caffe.TRAIN)
            solver = caffe.get_solver("solver.prototxt")
            solver.add_callback(lambda: None, lambda: None)
            solver.step(40)
        for name, blobs in want.params.items():
            np.testing.assert_allclose(solver.net.params[name][0].data, blobs[0].data, atol=1e-5)

    def test_ssd(self):
        self.assert_callbacks_change_nothing()

    def test_yolo(self):
        self.write_yolo()
        self.assert_callbacks_change_nothing()


if __name__ == "__main__":
    unittest.main()
