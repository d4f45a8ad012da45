"""Runs what export_onnx writes in ONNX Runtime, beside crema itself."""

import numpy as np
import onnxruntime

import onnx

from single_layers import LayersTest

# The oldest, the default, each that spells an exported operator anew, and the newest.
OPSETS = (11, 13, 18, 21)


def open_session(path, optimizes=True):
    onnx.checker.check_model(onnx.load(path), full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    if not optimizes:
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(path, options)


def run_by_name(session, inputs):
    names = [output.name for output in session.get_outputs()]
    return dict(zip(names, session.run(names, inputs), strict=True))


def operators(path):
    return [node.op_type for node in onnx.load(path).graph.node]


class ExportTest(LayersTest):
    def exported(self, *flags):
        done = self.export(*flags)
        self.assertEqual(done.returncode, 0, done.stderr)
        return open_session(self.root / "net.onnx")

    def assert_runs_alike(self, session, inputs, tolerance=1e-5):
        """Returns crema's outputs."""
        want, got = self.in_crema(inputs), run_by_name(session, inputs)
        states = [name for name in got if name.endswith(("/h_T", "/c_T"))]
        self.assertEqual(sorted(got), sorted([*want, *states]))
        for output in session.get_outputs():
            for declared, size in zip(output.shape, got[output.name].shape, strict=True):
                self.assertTrue(isinstance(declared, str) or declared == size, output)
        for name, right in want.items():
            self.assertEqual(got[name].shape, right.shape)
            np.testing.assert_allclose(got[name], right, rtol=10 * tolerance, atol=tolerance)
        return want

    def assert_matches(self, layers, arrays, *others, opsets=OPSETS):
        """In each opset, on those arrays and on others of any shape. Returns crema's outputs."""
        inputs = self.write(layers, arrays)
        self.assert_runs_alike(self.exported("--fixed_shapes", f"--opset={opsets[0]}"), inputs)
        for opset in opsets:
            session = self.exported(f"--opset={opset}")
            for other in others:
                arrays = (np.asarray(array, np.float32) for array in other)
                self.assert_runs_alike(session, dict(zip(inputs, arrays, strict=True)))
            outputs = self.assert_runs_alike(session, inputs)
        return outputs

    def assert_refused(self, complaint, *flags):
        done = self.export(*flags)
        self.assertEqual(done.returncode, 1)
        self.assertRegex(done.stderr, complaint)
        self.assertFalse((self.root / "net.onnx").exists())
