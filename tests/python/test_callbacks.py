"""The callbacks of the caffe module's nets and solvers, and caffe.process."""

import contextlib
import gc
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
import unittest
import weakref
from pathlib import Path

import caffe
import numpy as np
from caffe import process

NET = """
layer { name: "in" type: "MemoryData" top: "x" top: "label"
        memory_data_param { batch_size: %d channels: 2 height: 1 width: 1 } }
layer { name: "a" type: "InnerProduct" bottom: "x" top: "a"
        inner_product_param { num_output: 3 weight_filler { type: "xavier" } } }
layer { name: "tanh" type: "TanH" bottom: "a" top: "a" }
layer { name: "loss" type: "SoftmaxWithLoss" bottom: "a" bottom: "label" top: "loss" }
"""
X = np.sin(np.arange(32, dtype="f4")).reshape(16, 2, 1, 1)
LABELS = np.arange(16, dtype="f4") % 3


def open_solver(more="", batch=4, rows=slice(None), seed=1):
    name = f"{os.getpid()}.prototxt"
    Path(name).write_text(
        f"net_param {{ {NET % batch} }} base_lr: 0.5 momentum: 0.5 lr_policy: 'fixed' "
        f"weight_decay: 0.01 snapshot_prefix: 's' random_seed: {seed} {more}"
    )
    solver = caffe.SGDSolver(name)
    for net in [solver.net, *solver.test_nets]:
        net.set_input_arrays(X[rows].copy(), LABELS[rows].copy())
    return solver


def weights(solver):
    return np.concatenate([blob.data.ravel() for blob in solver.net.params["a"]])


def train_as_rank(rank, uid, watches, steps):
    """As Caffe's train.py does. Each rank starts from weights of its own."""
    process.set_solver_count(2)
    process.set_solver_rank(rank)
    process.set_multiprocess(True)
    rows = np.arange(16).reshape(4, 2, 2)[:, rank].ravel()
    solver = open_solver("iter_size: 2 display: 2", batch=2, rows=rows)
    solver.net.params["a"][0].data[...] += rank
    nccl = process.NCCL(solver, uid)
    nccl.bcast()
    if watches:
        solver.net.before_forward(lambda layer: None)
        solver.add_callback(lambda: None, lambda: None)
    solver.add_callback(nccl)
    solver.net.after_backward(nccl)
    try:
        solver.step(steps)
    except RuntimeError as error:
        Path(f"{rank}.error").write_text(str(error))
    np.save(f"{rank}.npy", weights(solver))


class CallbacksTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))

    def test_callbacks_come_in_caffes_order_and_change_nothing(self):
        settings = "iter_size: 2 test_iter: 1 test_interval: 1"
        solver, plain, calls = open_solver(settings), open_solver(settings), []
        solver.add_callback(
            lambda: calls.append(f"start{solver.iter}"), lambda: calls.append(f"ready{solver.iter}")
        )
        solver.net.before_forward(lambda layer: calls.append(f"f{layer}"))
        solver.net.after_forward(lambda layer: calls.append(f"F{layer}"))
        solver.net.before_backward(lambda layer: calls.append(f"b{layer}"))
        solver.net.after_backward(lambda layer: calls.append(f"B{layer}"))
        solver.test_nets[0].after_forward(lambda layer: calls.append(f"T{layer}"))
        solver.step(2)
        plain.step(2)
        runs = 2 * "f0 F0 f1 F1 f2 F2 f3 F3 b3 B3 b2 B2 b1 B1 b0 B0 "
        want = " ".join(f"T0 T1 T2 T3 start{i} {runs}ready{i}" for i in range(2))
        self.assertEqual(" ".join(calls), want)
        np.testing.assert_allclose(weights(solver), weights(plain), atol=1e-6)

    def test_a_callback_sees_the_gradient_and_sets_it_and_the_rate(self):
        solver, twin = open_solver(), open_solver()
        twin.net.forward()
        twin.net.backward()
        blob, before = solver.net.params["a"][0], twin.net.params["a"][0]

        def on_gradients_ready():
            np.testing.assert_allclose(blob.diff, before.diff, atol=1e-6)
            np.testing.assert_allclose(solver.net.blobs["a"].data, twin.net.blobs["a"].data)
            blob.diff[...] = 1
            solver.param.base_lr = 0.25

        solver.add_callback(lambda: self.assertFalse(blob.diff.any()), on_gradients_ready)
        solver.step(1)
        np.testing.assert_allclose(blob.data, before.data - (1 + 0.01 * before.data) / 4, atol=1e-6)

    def test_a_refused_rate_leaves_the_solver_usable(self):
        solver, plain = open_solver(), open_solver()
        solver.param.base_lr = -1
        for _ in range(2):
            with self.assertRaisesRegex(Exception, "base_lr must be 0 or more"):
                solver.step(1)
        solver.param.base_lr = plain.param.base_lr
        for each in solver, plain:
            each.step(2)
        np.testing.assert_array_equal(*(each.net.params["a"][0].data for each in (solver, plain)))

    def test_a_callback_may_snapshot_and_raise_but_not_step(self):
        solver, plain, actions = open_solver(), open_solver(), []
        solver.add_callback(lambda: actions and actions.pop()(), lambda: None)
        solver.step(1)
        actions.append(lambda: solver.step(1))
        with self.assertRaisesRegex(RuntimeError, "from within"):
            solver.step(1)
        actions.append(lambda: 1 / 0)
        with self.assertRaises(ZeroDivisionError):
            solver.step(1)
        actions.append(solver.snapshot)
        solver.step(2)
        plain.step(3)
        self.assertTrue(Path("s_iter_1.solverstate").exists())
        np.testing.assert_allclose(weights(solver), weights(plain), atol=1e-6)
        with self.assertRaisesRegex(TypeError, "two functions"):
            solver.add_callback(print)

    def test_callbacks_do_not_keep_their_solver_alive(self):
        def make():
            solver = open_solver()
            solver.add_callback(lambda: solver, lambda: solver)
            solver.net.after_forward(lambda layer: solver)
            return weakref.ref(solver)

        solver = make()
        gc.collect()
        self.assertIsNone(solver())

    def test_share_weights_and_the_members_that_scripts_read(self):
        solver, net = open_solver(), open_solver(seed=2).net
        solver.share_weights(net)
        solver.step(1)
        np.testing.assert_array_equal(net.params["a"][0].data, solver.net.params["a"][0].data)
        self.assertEqual([net._bottom_ids(3), net._top_ids(0)], [[2, 1], [0, 1]])
        self.assertEqual(net._blob_loss_weights, [0, 0, 0, 1])
        batches = [batch["x"].tolist() for batch in net._batch({"x": np.arange(1, 7)})]
        self.assertEqual(batches, [[1, 2, 3, 4], [5, 6, 0, 0]])

    def run_ranks(self, *arguments):
        uid = process.NCCL.new_uid()
        ranks = [
            multiprocessing.get_context("fork").Process(
                target=train_as_rank, args=(rank, uid, *own)
            )
            for rank, own in enumerate(arguments)
        ]
        for rank in ranks:
            rank.start()
        for rank in ranks:
            rank.join()
            self.assertEqual(rank.exitcode, 0)

    def test_two_processes_train_as_one_with_twice_the_batch(self):
        alone = open_solver("iter_size: 2")
        alone.step(3)
        for watches in [False, False], [True, True], [True, False]:
            with self.subTest(watches=watches):
                self.run_ranks(*((each, 3) for each in watches))
                np.testing.assert_array_equal(np.load("0.npy"), np.load("1.npy"))
                np.testing.assert_allclose(np.load("0.npy"), weights(alone), atol=1e-6)

    def test_a_rank_that_leaves_is_an_error_for_the_other(self):
        self.run_ranks((False, 3), (False, 1))
        self.assertEqual(Path("0.error").read_text(), "rank 1 has left the job")

    def test_timer(self):
        timer = process.Timer()
        self.assertEqual(timer.ms, 0)
        timer.start()
        time.sleep(0.01)
        first = timer.ms
        self.assertGreaterEqual(first, 10)
        self.assertEqual(timer.ms, first)

    def test_init_log_chooses_the_level_and_the_place(self):
        def logs_to_stderr(arguments):
            script = f"from caffe.process import *; init_log({arguments}); log('a line')"
            variables = {k: v for k, v in os.environ.items() if not k.startswith("GLOG_")}
            variables["TMPDIR"] = os.getcwd()
            run = subprocess.run(
                [sys.executable, "-c", script], env=variables, capture_output=True, check=True
            )
            return b"] a line\n" in run.stderr

        self.assertTrue(logs_to_stderr("0, True"))
        self.assertFalse(logs_to_stderr("1, True"))
        self.assertFalse(logs_to_stderr(""))
        self.assertIn("] a line\n", Path("crema.INFO").read_text())


if __name__ == "__main__":
    unittest.main()
