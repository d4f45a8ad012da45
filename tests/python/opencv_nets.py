"""Small nets, to load in both crema.dnn and OpenCV 4."""

import unittest

import crema.dnn
import cv2
import numpy as np
from caffe.proto import caffe_pb2

RANDOM = np.random.default_rng(0)


def noise(*shape):
    return RANDOM.standard_normal(shape).astype(np.float32)


def positive(*shape):
    return np.abs(noise(*shape)) + 0.5


def layer(name, type, bottoms, settings="", tops=None):
    """Its top has its name, unless `tops` says otherwise."""
    ends = [f'bottom: "{blob}"' for blob in bottoms.split()]
    ends += [f'top: "{blob}"' for blob in (name if tops is None else tops).split()]
    return f'layer {{ name: "{name}" type: "{type}" {" ".join(ends)} {settings} }}\n'


def inputs(names):
    return "".join(f'input: "{name}"\n' for name in names)


def caffemodel(weights):
    """From (layer, blobs) pairs."""
    net = caffe_pb2.NetParameter()
    for name, blobs in weights:
        stored = net.layer.add(name=name)
        for blob in blobs:
            stored.blobs.add(data=blob.ravel().tolist()).shape.dim.extend(blob.shape)
    return net.SerializeToString()


def load(module, text, weights=()):
    files = text.encode(), caffemodel(weights)
    return module.readNetFromCaffe(*(np.frombuffer(file, np.uint8) for file in files))


class OpenCVTest(unittest.TestCase):
    def assert_same(self, ours, theirs, tolerance=1e-4):
        """The containers, shapes, types and values all agree."""
        self.assertIs(type(ours), type(theirs))
        if isinstance(theirs, np.ndarray):
            np.testing.assert_allclose(ours, theirs, tolerance, tolerance, strict=True)
        elif isinstance(theirs, tuple | list):
            for own, other in zip(ours, theirs, strict=True):
                self.assert_same(own, other, tolerance)
        else:
            self.assertEqual(ours, theirs)

    def compare(self, script, text, weights=()):
        """Gives script(net) a net of each kind, and returns what it makes of crema's."""
        theirs = script(load(cv2.dnn, text, weights))
        ours = script(load(crema.dnn, text, weights))
        self.assert_same(ours, theirs)
        return ours

    def compare_outputs(self, layers, weights=(), **given):
        def script(net):
            for name, values in given.items():
                net.setInput(values, name)
            return net.getLayerNames(), net.forward(net.getUnconnectedOutLayersNames())

        return self.compare(script, inputs(given) + layers, weights)[1]
