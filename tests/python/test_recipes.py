"""Mixup, the moving average and the best snapshot, as a pycaffe script sees them."""

import contextlib
import tempfile
import unittest
from pathlib import Path

import caffe
import cv2
import numpy as np

NET = """
layer { name: "in" type: "ImageData" top: "x" top: "label"
        image_data_param { source: "list" batch_size: 6 is_color: false }
        transform_param { scale: 0.01 max_shift: 1 random_erasing {} mixup_alpha: 1 } }
layer { name: "a" type: "InnerProduct" bottom: "x" top: "a"
        inner_product_param { num_output: 3 bias_term: false weight_filler { type: "xavier" } } }
layer { name: "tanh" type: "TanH" bottom: "a" top: "y" }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "y" bottom: "label" top: "loss" }
layer { name: "accuracy" type: "Accuracy" bottom: "y" bottom: "label" top: "accuracy" }
"""


def open_solver(more="test_interval: 100"):
    Path("solver").write_text(
        "net: 'net' base_lr: 0.1 lr_policy: 'fixed' snapshot_prefix: 's' random_seed: 1 "
        f"test_iter: 1 test_initialization: false ema_decay: 0.5 {more}"
    )
    return caffe.SGDSolver("solver")


def weights(net):
    return net.params["a"][0].data.copy()


def step_by_hand(solver):
    solver.net.clear_param_diffs()
    solver.net.forward()
    solver.net.backward()
    solver.apply_update()


class RecipesTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))
        self.images = np.random.default_rng(0).integers(256, size=(6, 4, 4), dtype="u1")
        for i, image in enumerate(self.images):
            cv2.imwrite(f"{i}.png", image)
        Path("list").write_text("".join(f"{i}.png {i % 3}\n" for i in range(6)))
        Path("net").write_text(NET)

    def assert_scores_come_from(self, test_net, matrix):
        wanted = 0.01 * self.images.reshape(6, -1) @ matrix.T
        np.testing.assert_allclose(test_net.blobs["a"].data, wanted, atol=1e-5)

    def test_mixed_labels_reach_the_loss_through_caffes_splits(self):
        net = caffe.Net("net", caffe.TRAIN)
        outputs = net.forward()
        self.assertEqual(set(outputs), {"loss", "accuracy"})
        net.backward()
        y, share = net.blobs["y"].data, net.blobs["label/share"].data[:, None]
        own, other = (np.eye(3)[net.blobs[n].data.astype(int)] for n in ("label", "label/other"))
        target = (1 - share) * own + share * other
        p = np.exp(y) / np.exp(y).sum(1, keepdims=True)
        self.assertAlmostEqual(float(outputs["loss"]), -(target * np.log(p)).sum() / 6, places=5)
        np.testing.assert_allclose(net.blobs["y"].diff, (p - target) / 6, atol=1e-6)

    def test_the_test_net_holds_the_average_however_steps_are_taken(self):
        for way in ("step", "callbacks", "by hand"):
            with self.subTest(way):
                solver, trail = open_solver(), []
                test_net = solver.test_nets[0]
                if way == "callbacks":
                    solver.add_callback(lambda: None, lambda: None)
                for _ in range(3):
                    step_by_hand(solver) if way == "by hand" else solver.step(1)
                    trail.append(weights(solver.net))
                    average = np.average(trail, 0, 2.0 ** np.arange(len(trail)))
                    np.testing.assert_allclose(weights(test_net), average, atol=1e-6)
                    test_net.forward()
                    self.assert_scores_come_from(test_net, average)

    def test_the_test_net_follows_the_training_net_until_the_first_step(self):
        solver = open_solver()
        for _ in range(3):
            before = weights(solver.net)
            solver.test_nets[0].forward()
            solver.net.params["a"][0].data[...] *= 0.5
            self.assert_scores_come_from(solver.test_nets[0], before)

    def test_a_test_net_that_is_tied_to_the_training_net_stays_so(self):
        solver = open_solver("test_interval: 2")
        solver.test_nets[0].share_with(solver.net)
        solver.step(3)
        np.testing.assert_array_equal(weights(solver.test_nets[0]), weights(solver.net))

    def test_a_test_nets_blobs_are_those_of_its_last_run(self):
        solver = open_solver("test_interval: 3 snapshot_lowest: 'loss'")
        solver.step(5)
        tested = weights(caffe.Net("net", caffe.TEST, weights="s_best.caffemodel"))
        self.assert_scores_come_from(solver.test_nets[0], tested)
        self.assertFalse(np.allclose(weights(solver.test_nets[0]), tested))

    def test_restoring_gives_the_very_average(self):
        for form, ending in (("BINARYPROTO", ""), ("HDF5", ".h5")):
            with self.subTest(form):
                settings = f"test_interval: 100 snapshot: 3 snapshot_format: {form}"
                unbroken, resumed = both = open_solver(settings), open_solver(settings)
                unbroken.add_callback(lambda: None, lambda: None)
                resumed.add_callback(lambda: None, lambda: None)
                unbroken.step(5)
                resumed.restore(f"s_iter_3.solverstate{ending}")
                resumed.step(2)
                for pair in ((each.net for each in both), (each.test_nets[0] for each in both)):
                    np.testing.assert_array_equal(*map(weights, pair))


if __name__ == "__main__":
    unittest.main()
