"""Random scripts, made of the things that Caffe's users do, and what they read.

Under Caffe, `python random_scripts.py random_scripts.json [COUNT]` records that, so this file keeps
to Python 3.6. A reading is kept as its shape, its norm and its product with a fixed pattern.
"""

import json
import math
import os
import sys
import tempfile
from pathlib import Path

import caffe
import numpy as np

COUNT = 120


class Gain(caffe.Layer):
    """y = w·x, perhaps in place. It keeps the blobs that setup gave it."""

    def setup(self, bottom, top):
        self.blobs.add_blob(1)
        self.bottom = bottom[0]

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        self.x = self.bottom.data.copy()
        top[0].data[...] = self.x * self.blobs[0].data

    def backward(self, top, propagate_down, bottom):
        self.blobs[0].diff[...] += (top[0].diff * self.x).sum()
        if propagate_down[0]:
            bottom[0].diff[...] = top[0].diff * self.blobs[0].data


class HalfSquares(caffe.Layer):
    def setup(self, bottom, top):
        pass

    def reshape(self, bottom, top):
        top[0].reshape(1)

    def forward(self, bottom, top):
        top[0].data[...] = (bottom[0].data ** 2).sum() / 2

    def backward(self, top, propagate_down, bottom):
        bottom[0].diff[...] = top[0].diff * bottom[0].data


def layer(name, kind, bottoms, top, body=""):
    links = "".join(f'bottom: "{each}" ' for each in bottoms.split())
    return f'layer {{ name: "{name}" type: "{kind}" {links}top: "{top}" {body} }}\n'


def convolution(name, bottom, channels, size):
    body = f"convolution_param {{ num_output: {channels} kernel_size: {size} pad: {size // 2} }}"
    return layer(name, "Convolution", bottom, name, body)


def python(kind):
    return f'python_param {{ module: "random_scripts" layer: "{kind}" }}'


def random_net(random, stages):
    """Stage i reads the blob s(i-1), begins with the layer a(i), and ends with end(i), at s(i)."""
    text = "force_backward: true\n" if random.rand() < 0.6 else ""
    text += layer("s0", "Input", "", "s0", "input_param { shape { dim: 2 dim: 3 dim: 6 dim: 6 } }")
    for i in range(1, stages + 1):
        a, b, out, end, width = f"a{i}", f"b{i}", f"s{i}", f"end{i}", random.choice([4, 7, 16])
        text += convolution(a, f"s{i - 1}", width, 3)
        if random.rand() < 0.4:
            text += layer(f"norm{i}", "BatchNorm", a, a, "batch_norm_param { eps: 0.1 }")
            text += layer(f"scale{i}", "Scale", a, a, "scale_param { bias_term: true }")
        if random.rand() < 0.15:
            text += layer(f"gain{i}", "Python", a, a, python("Gain"))
        text += layer(f"act{i}", random.choice(["ReLU", "ReLU", "PReLU", "TanH"]), a, a)
        kind = random.choice(["Concat", "Eltwise", "AVE", "Dropout", "Python"])
        if kind == "AVE":
            text += layer(
                end, "Pooling", a, out, "pooling_param { pool: AVE kernel_size: 3 pad: 1 }"
            )
        elif kind == "Dropout":  # The two draw different numbers, so here it drops nothing.
            text += layer(end, kind, a, out, "phase: TEST")
        elif kind == "Python":
            text += layer(end, kind, a, out, python("Gain"))
        else:
            text += convolution(b, a, width, 1) + layer(end, kind, f"{a} {b}", out)
    pool = f"pooling_param {{ pool: {random.choice(['AVE', 'MAX'])} global_pooling: true }}"
    text += layer("pool", "Pooling", f"s{stages}", "pool", pool)
    text += layer("fc", "InnerProduct", "pool", "fc", "inner_product_param { num_output: 3 }")
    if random.rand() < 0.3:
        return text + layer(
            "loss", "Python", "fc", "loss", "loss_weight: 1 " + python("HalfSquares")
        )
    squares = "loss_weight: 0.5 reduction_param { operation: SUMSQ }"
    return text + layer("loss", "Reduction", "fc", "loss", squares)


class Script:
    """Each habit leaves a net that has run as a whole with its present shapes."""

    def __init__(self, seed):
        self.random = np.random.RandomState(seed)
        self.stages = self.random.randint(2, 5)
        Path("net.prototxt").write_text(random_net(self.random, self.stages))
        Path("solver.prototxt").write_text(
            'net: "net.prototxt" base_lr: 0.01 momentum: 0.5 lr_policy: "fixed" solver_mode: CPU '
            "test_iter: 1 test_interval: 2 test_initialization: false snapshot_after_train: false"
        )
        self.solver = caffe.SGDSolver("solver.prototxt") if seed % 2 else None
        phase = int(self.random.choice([caffe.TRAIN, caffe.TEST]))
        self.net = self.solver.net if self.solver else caffe.Net("net.prototxt", phase)
        self.readings, self.held, self.has_diffs = [], [], False
        for name, blobs in self.net.params.items():
            for blob in blobs:
                self.fill(blob.data, positive=name.startswith("norm"))
        self.step() if self.solver else self.forward()

    def fill(self, array, positive=False):
        scale = math.sqrt(array[0].size / 3) if array.ndim > 1 else 1
        array[...] = self.random.uniform(0.5 if positive else -1, 1, array.shape) / scale

    def feed(self, name="s0", net=None):
        data = (net or self.net).blobs[name].data
        data[...] = self.random.uniform(-1, 1, data.shape)

    def read(self, what, array):
        values = np.array(array, np.float64).ravel()
        numbers = np.linalg.norm(values), values.dot(np.cos(np.arange(values.size)))
        self.readings.append([what, list(array.shape), *(float(f"{x:.6g}") for x in numbers)])

    def any_name(self):
        return self.random.choice([name for name in self.net.blobs if "_split" not in name])

    def any_stage(self):
        return self.random.randint(1, self.stages + 1)

    def forward(self):
        self.feed()
        self.read("loss", self.net.forward()["loss"])

    def train(self):
        self.forward()
        self.net.backward()
        self.has_diffs = True

    def step(self):
        if not self.solver:
            return self.train()
        self.feed()
        self.feed(net=self.solver.test_nets[0])
        self.solver.step(self.random.randint(1, 4))
        self.has_diffs = True
        return self.read("tested", self.solver.test_nets[0].blobs[self.any_name()].data)

    def peek(self):
        self.feed()  # The other blobs still hold the last run.
        name = self.any_name()
        self.read(name, self.net.blobs[name].data)

    def peek_at_diff(self):
        name = self.any_name()
        if self.has_diffs:
            self.read(f"{name}.diff", self.net.blobs[name].diff)

    def hold(self):
        self.held.append(self.net.blobs[self.any_name()].data)

    def surgery(self):
        self.fill(self.net.params[f"a{self.any_stage()}"][0].data)

    def reweigh(self):
        self.net.blobs["loss"].diff[...] = self.random.uniform(0.2, 1)

    def resize(self):
        self.held, self.has_diffs = [], False
        self.net.blobs["s0"].reshape(
            self.random.randint(2, 4), 3, *self.random.randint(4, 9, 2).tolist()
        )
        self.forward()

    def run_part(self):
        stage = self.any_stage()
        self.feed(f"s{stage - 1}")
        self.net.forward(start=f"a{stage}", end=self.random.choice([f"a{stage}", f"end{stage}"]))
        self.peek()
        self.forward()

    def dream(self):
        stage = self.any_stage()
        self.feed()
        self.net.forward(end=f"end{stage}")
        self.net.blobs[f"s{stage}"].diff[...] = self.net.blobs[f"s{stage}"].data
        self.net.backward(start=f"end{stage}")
        self.read("dream", self.net.blobs["a1"].diff)
        self.forward()

    def edit_before_backward(self):
        stage = self.any_stage()
        self.net.clear_param_diffs()
        self.forward()
        self.net.blobs[f"s{stage - 1}"].data[:, 0] = 0
        self.net.backward()
        self.read("edited", self.net.params[f"a{stage}"][0].diff)

    def run(self):
        common = [self.forward, self.train, self.step, self.peek, self.peek_at_diff]
        rare = [self.hold, self.surgery, self.reweigh, self.resize]
        habits = 4 * common + 2 * rare + [self.run_part, self.dream, self.edit_before_backward]
        for _ in range(12):
            habits[self.random.randint(len(habits))]()
            for array in self.held:
                self.read("held", array)
        self.read("weights", self.net.params["a1"][0].data)
        return self.readings


def readings(seed):
    start = os.getcwd()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        try:
            return Script(seed).run()
        finally:
            os.chdir(start)


if __name__ == "__main__":
    seeds = range(int(sys.argv[2]) if len(sys.argv) > 2 else COUNT)
    lines = [json.dumps(readings(seed), separators=(",", ":")) for seed in seeds]
    Path(sys.argv[1]).write_text("[\n" + ",\n".join(lines) + "\n]\n")
