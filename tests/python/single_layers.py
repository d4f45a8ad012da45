"""Nets of a layer or two with random weights, as files in a scratch folder."""

import subprocess
import tempfile
import unittest
from pathlib import Path

import caffe
import crema
import numpy as np

from project import CREMA


def layer(kind, settings="", bottoms="x0", tops="y"):
    links = [f'bottom: "{name}"' for name in bottoms.split()]
    links += [f'top: "{name}"' for name in tops.split()]
    return f'layer {{ name: "{tops}" type: "{kind}" {" ".join(links)} {settings} }}\n'


class LayersTest(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.model, self.weights = self.root / "net.prototxt", self.root / "net.caffemodel"
        self.random = np.random.default_rng(0)

    def noise(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def write(self, layers, arrays):
        """The inputs are x0, x1 and so on. Returns them by name."""
        inputs = {f"x{index}": np.asarray(array, np.float32) for index, array in enumerate(arrays)}
        text = ""
        for name, array in inputs.items():
            dims = " ".join(f"dim: {size}" for size in array.shape)
            text += f'input: "{name}" input_shape {{ {dims} }}\n'
        self.model.write_text(text + layers)
        self.write_weights()
        return inputs

    def write_weights(self):
        net = caffe.Net(self.model, caffe.TEST)
        for name, blobs in net.params.items():
            for blob in blobs:
                blob.data[...] = self.noise(*blob.shape)
                if net.layer_dict[name].type in ("BatchNorm", "BN"):
                    blob.data[...] = 1 + blob.data / 2
        net.save(self.weights)

    def in_crema(self, inputs):
        return crema.Session(crema.Network(self.model, self.weights)).run(inputs)

    def export(self, *more):
        flags = [f"--model={self.model}", f"--weights={self.weights}", "--output=net.onnx"]
        return subprocess.run(
            [CREMA, "export_onnx", *flags, *more],
            cwd=self.root,
            capture_output=True,
            text=True,
            check=False,
        )
