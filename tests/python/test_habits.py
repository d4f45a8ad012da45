"""The caffe module keeps Caffe's rules, whichever blobs its plans leave out."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

import caffe
import cv2
import numpy as np

import random_scripts
from random_scripts import convolution, layer

HERE = Path(__file__).resolve().parent
INPUT = layer("x", "Input", "", "x", "input_param { shape { dim: 2 dim: 3 } }")


def summing(name, bottom):
    body = "inner_product_param { num_output: 1 bias_term: false weight_filler { value: 1 } }"
    return layer(name, "InnerProduct", bottom, name, body)


def python(name, bottom, top, kind):
    links = (f'bottom: "{bottom}" ' if bottom else "") + (f'top: "{top}"' if top else "")
    settings = f'python_param {{ module: "{__name__}" layer: "{kind}" }}'
    return f'layer {{ name: "{name}" type: "Python" {links} {settings} }}\n'


def open_net(text, phase=caffe.TEST):
    Path("net.prototxt").write_text(text)
    return caffe.Net("net.prototxt", phase)


class Clips(caffe.Layer):
    def forward(self, bottom, top):
        bottom[0].data[...] = np.minimum(bottom[0].data, 1)


class Grows(caffe.Layer):
    """It first shapes its top in forward, to as many rows as it has been reshaped times."""

    calls = 0

    def reshape(self, bottom, top):
        self.calls += 1

    def forward(self, bottom, top):
        top[0].reshape(self.calls, 3)
        top[0].data[...] = 1

    def backward(self, top, propagate_down, bottom):
        self.gradient = top[0].diff.copy()


class Spies(caffe.Layer):
    def forward(self, bottom, top):
        self.seen = {name: blob.data.copy() for name, blob in self.net.blobs.items()}


class HabitsTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))

    def test_random_scripts_read_what_they_read_in_caffe(self):
        recorded = Path(os.environ.get("CREMA_RECORDED", HERE / "random_scripts.json"))
        for seed, want in enumerate(json.loads(recorded.read_text())):
            with self.subTest(seed=seed):
                got = random_scripts.readings(seed)
                self.assertEqual([each[:2] for each in got], [each[:2] for each in want])
                for index, (own, (what, _, norm, product)) in enumerate(
                    zip(got, want, strict=True)
                ):
                    np.testing.assert_allclose(
                        own[2:], [norm, product], atol=2e-3 * norm + 1e-5, err_msg=f"{index} {what}"
                    )

    def test_a_hidden_dropout_shows_the_mask_that_the_run_used(self):
        text = INPUT.replace("dim: 3", "dim: 50") + layer("d", "Dropout", "x", "d")
        net = open_net("force_backward: true " + text + summing("y", "d"), caffe.TRAIN)
        for _ in range(3):
            sums = net.forward(x=np.ones((2, 50), "f"))["y"].copy()
            gradient = net.backward(y=np.ones((2, 1), "f"))["x"]
            np.testing.assert_equal(net.blobs["d"].data.sum(1, keepdims=True), sums)
            np.testing.assert_equal(net.blobs["d"].data, gradient)

    def test_a_hidden_blob_outlives_its_net(self):
        net = open_net(INPUT + summing("a", "x") + summing("y", "a"))
        net.forward(x=np.ones((2, 3), "f"))
        blob = net.blobs["a"]
        del net
        np.testing.assert_equal(blob.data, [[3], [3]])

    def test_loading_weights_leaves_hidden_blobs_as_they_were(self):
        net = open_net(INPUT + summing("a", "x") + summing("y", "a"))
        net.save("ones.caffemodel")
        net.params["a"][0].data[...] = 2
        net.forward(x=np.ones((2, 3), "f"))
        net.copy_from("ones.caffemodel")
        np.testing.assert_equal(net.blobs["a"].data, [[6], [6]])

    def test_any_blob_may_be_reshaped_even_to_no_rows(self):
        dummy = layer("x", "DummyData", "", "x", "dummy_data_param { shape { dim: 2 dim: 3 } }")
        net = open_net(dummy + summing("a", "x") + summing("y", "a"))
        for name, start, rows, columns in ("x", None, 4, 3), ("a", "y", 5, 1), ("x", None, 0, 3):
            net.blobs[name].reshape(rows, columns)
            net.blobs[name].data[...] = 1
            np.testing.assert_equal(net.forward(start=start)["y"], np.full((rows, 1), columns))

    def test_backward_needs_no_forward(self):
        net = open_net("force_backward: true " + INPUT + summing("a", "x") + summing("y", "a"))
        np.testing.assert_equal(net.backward(y=np.full((2, 1), 5, "f"))["x"], np.full((2, 3), 5))

    def test_a_python_layer_writes_the_nets_own_blobs(self):
        net = open_net(INPUT + python("clip", "x", "", "Clips") + summing("y", "x"))
        np.testing.assert_equal(net.forward(x=np.full((2, 3), 7, "f"))["y"], [[3], [3]])

    def test_a_python_layer_is_reshaped_once_a_run_and_may_shape_its_top_later(self):
        text = python("source", "", "x", "Grows") + layer("y", "ReLU", "x", "y")
        net = open_net("force_backward: true " + text)
        self.assertEqual([net.forward()["y"].shape[0] for _ in range(3)], [2, 3, 4])
        net.backward(y=np.full((4, 3), 2, "f"))
        np.testing.assert_equal(net.layers[0].gradient, np.full((4, 3), 2))

    def test_a_python_layer_may_read_any_blob(self):
        text = INPUT + summing("a", "x") + summing("b", "a") + python("spy", "b", "", "Spies")
        net = open_net(text + summing("c", "b") + summing("d", "c"))
        spy = net.layer_dict["spy"]
        spy.net = net
        for value in 1, 2:
            net.forward(x=np.full((2, 3), value, "f"))
            np.testing.assert_equal(spy.seen["a"], [[3 * value]] * 2)
            np.testing.assert_equal(net.blobs["c"].data, [[3 * value]] * 2)
        np.testing.assert_equal(spy.seen["c"], [[3]] * 2)

    def test_a_layer_with_no_top_does_not_hinder_backward(self):
        unnamed = 'layer { type: "HingeLoss" bottom: "x" bottom: "label" loss_weight: 0 }'
        label = layer("label", "Input", "", "label", "input_param { shape { dim: 2 } }")
        net = open_net("force_backward: true " + INPUT + label + unnamed + summing("y", "x"))
        net.forward()
        np.testing.assert_equal(net.backward(y=np.ones((2, 1), "f"))["x"], np.ones((2, 3)))

    def test_a_replaced_blob_of_a_layer_is_refused(self):
        net, other = open_net(INPUT + summing("y", "x")), open_net(INPUT + summing("y", "x"))
        net.layers[1].blobs[0] = other.layers[1].blobs[0]
        self.assertRaisesRegex(RuntimeError, "was replaced", net.forward)

    def test_memory_datas_top_is_the_callers_array(self):
        settings = "memory_data_param { batch_size: 1 channels: 1 height: 1 width: 2 }"
        text = layer("x", "MemoryData", "", "x", f'top: "label" {settings}')
        net = open_net(text + summing("y", "x"))
        net.set_input_arrays(np.ones((1, 1, 1, 2), "f"), np.zeros(1, "f"))
        net.forward()
        net.blobs["x"].data[...] = [10, 20]
        np.testing.assert_equal(net.forward()["y"], [[30]])

    def test_a_batch_of_one_has_the_size_of_its_image(self):
        sizes = [(2, 3), (9, 2), (4, 4)]
        for index, size in enumerate(sizes):
            cv2.imwrite(f"{index}.png", np.full(size, index, "u1"))
        Path("list").write_text("0.png 0\n1.png 1\n2.png 2\n")
        settings = 'top: "label" image_data_param { source: "list" batch_size: 1 }'
        net = open_net(layer("x", "ImageData", "", "x", settings) + layer("y", "ReLU", "x", "y"))
        for run in range(12):
            np.testing.assert_equal(net.forward()["y"], np.full((1, 3, *sizes[run % 3]), run % 3))

    def run_script(self, script, **variables):
        image = layer("x", "Input", "", "x", "input_param { shape { dim: [2, 16, 32, 32] } }")
        Path("net.prototxt").write_text(image + convolution("y", "x", 32, 3))
        start = "import caffe, os\nload = lambda: caffe.Net('net.prototxt', caffe.TEST)\n"
        command = [sys.executable, "-c", start + script]
        subprocess.run(command, env=os.environ | variables, check=True, timeout=60)

    def test_omp_num_threads_limits_the_threads(self):
        self.run_script(
            "before = len(os.listdir('/proc/self/task'))\nload().forward()\n"
            "assert len(os.listdir('/proc/self/task')) == before",
            OMP_NUM_THREADS="1",
            OPENBLAS_NUM_THREADS="",
        )

    def test_a_forked_child_runs_old_and_new_nets(self):
        self.run_script(
            "net = load()\nnet.forward()\nif os.fork() == 0:\n"
            "    net.forward()\n    net = load()\n    net.forward()\n    os._exit(0)\n"
            "assert os.wait()[1] == 0"
        )

    def test_a_forked_child_reads_on_from_an_inherited_data_layer(self):
        cv2.imwrite("0.png", np.ones((2, 2), "u1"))
        Path("list").write_text("0.png 0\n")
        settings = 'top: "label" image_data_param { source: "list" batch_size: 2 }'
        Path("data.prototxt").write_text(layer("x", "ImageData", "", "x", settings))
        self.run_script(
            "net = caffe.Net('data.prototxt', caffe.TEST)\nnet.forward()\nif os.fork() == 0:\n"
            "    assert all(net.forward()['x'].sum() == 24 for _ in range(9))\n"
            "    del net\n    os._exit(0)\nassert os.wait()[1] == 0"
        )

    def test_python_may_exit_during_forward(self):
        self.run_script(
            "import threading, time\nnet = load()\ndef serve():\n    while True: net.forward()\n"
            "threading.Thread(target=serve, daemon=True).start()\ntime.sleep(0.1)"
        )


if __name__ == "__main__":
    unittest.main()
