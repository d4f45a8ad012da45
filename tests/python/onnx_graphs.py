"""Small ONNX models with random weights, and their way through import_onnx."""

import subprocess
import tempfile
import unittest
from pathlib import Path

import crema
import numpy as np
import onnxruntime
from caffe.proto import caffe_pb2

import onnx
from onnx import helper, numpy_helper

from project import CREMA, TIMEOUT_SECONDS

FILES = ["--model=net.prototxt", "--weights=net.caffemodel"]
# Of what the converters write: the types that Caffe 1.0 has, and the fields that it lacks.
BVLC_TYPES = """AbsVal ArgMax BatchNorm Bias BNLL Concat Convolution Crop Deconvolution Dropout
    Eltwise ELU Embed Exp Flatten InnerProduct Input Log LRN Parameter Pooling Power PReLU Reduction
    ReLU Reshape Scale Sigmoid Silence Slice Softmax Split TanH Tile"""
OTHER_FIELDS = r"round_mode|ceil_mode|pad_end|pad_mode|avg_include_pad|scale_bias|depth_multiplier"


class Graph:
    """`graph.Conv(x, weights, pads=...)` adds a node. Arrays and lists become initializers."""

    def __init__(self, opset=19):
        self.opset, self.random = opset, np.random.default_rng(0)
        self.inputs, self.nodes, self.initializers = [], [], []

    def noise(self, *shape, low=-1):
        return self.random.uniform(low, 1, shape).astype(np.float32)

    def input(self, *shape, name=None):
        name = name or f"x{len(self.inputs)}"
        self.inputs.append(helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape))
        return name

    def constant(self, value, name=None):
        array = np.asarray(value)
        array = array.astype(np.float32) if array.dtype == np.float64 else array
        name = name or f"c{len(self.initializers)}"
        self.initializers.append(numpy_helper.from_array(array, name))
        return name

    def __getattr__(self, kind):
        def add(*inputs, outputs=1, **attributes):
            names = [each if isinstance(each, str) else self.constant(each) for each in inputs]
            results = [f"v{len(self.nodes)}_{index}" for index in range(outputs)]
            self.nodes.append(helper.make_node(kind, names, results, **attributes))
            return results[0] if outputs == 1 else results

        return add

    def normalize(self, x, channels, **more):
        scale, bias, mean = (self.noise(channels) for _ in range(3))
        return self.BatchNormalization(x, scale, bias, mean, self.noise(channels, low=0.5), **more)

    def model(self, *outputs):
        results = [onnx.ValueInfoProto(name=name) for name in outputs]
        graph = helper.make_graph(self.nodes, "net", self.inputs, results, self.initializers)
        opsets = [helper.make_opsetid("", self.opset)]
        return helper.make_model(graph, opset_imports=opsets, ir_version=9)


def in_onnx_runtime(model, inputs):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options)
    names = [output.name for output in model.graph.output]
    return dict(zip(names, session.run(names, inputs), strict=True))


class ConversionTest(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.random = np.random.default_rng(0)

    def crema(self, *arguments):
        return subprocess.run(
            [CREMA, *arguments],
            cwd=self.root,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=TIMEOUT_SECONDS,
            check=False,
        )

    def succeed(self, *arguments):
        done = self.crema(*arguments)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stderr

    def try_import(self, model, *flags):
        """`model` is a message, a file's bytes, or None for the net.onnx that is there."""
        for stale in ("net.prototxt", "net.caffemodel"):
            (self.root / stale).unlink(missing_ok=True)
        if model is not None:
            content = model if isinstance(model, bytes) else model.SerializeToString()
            (self.root / "net.onnx").write_bytes(content)
        return self.crema("import_onnx", "--input=net.onnx", *FILES, *flags)

    def imported(self, model, *flags):
        done = self.try_import(model, *flags)
        self.assertEqual(done.returncode, 0, done.stderr)
        return done.stderr

    def refusal(self, model, *flags):
        done = self.try_import(model, *flags)
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertEqual(list(self.root.glob("net.[pc]*")), [])
        return done.stderr.splitlines()[-1]

    def prototxt(self):
        return (self.root / "net.prototxt").read_text(errors="replace")

    def layers(self):
        return caffe_pb2.NetParameter.FromString((self.root / "net.caffemodel").read_bytes()).layer

    def types(self):
        return [layer.type for layer in self.layers()]

    def assert_only_bvlc(self):
        self.assertLessEqual(set(self.types()), set(BVLC_TYPES.split()))
        self.assertNotRegex(self.prototxt(), OTHER_FIELDS)

    def in_crema(self, inputs, stem="net"):
        paths = self.root / f"{stem}.prototxt", self.root / f"{stem}.caffemodel"
        return crema.Session(crema.Network(*paths, crema.Options(threads=1))).run(inputs)

    def assert_alike(self, got, want):
        self.assertEqual(sorted(got), sorted(want))
        for name, array in want.items():
            self.assertEqual(got[name].shape, array.shape)
            np.testing.assert_allclose(got[name], array, rtol=1e-4, atol=2e-5)
