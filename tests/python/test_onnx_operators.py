"""Each of the onnx package's operator tests passes through import_onnx, or is refused by name."""

import collections
import os
import unittest
import warnings

import crema
import numpy as np

import onnx
from onnx import numpy_helper
from onnx.backend.test.case import node

from onnx_graphs import ConversionTest

# Without this variable, an operator that has been refused whatever its use is not tried again.
RUNS_ALL = "CREMA_ALL_ONNX_CASES" in os.environ


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def with_initializers(case, first):
    """The model and its inputs, with those from the `first` on made initializers, if any can be."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    names = [each.name for each in model.graph.input]
    arrays = dict(zip(names, map(as_array, case.data_sets[0][0]), strict=False))
    for name in names[first:]:
        if isinstance(arrays.get(name), np.ndarray | np.generic):
            model.graph.initializer.append(numpy_helper.from_array(np.asarray(arrays.pop(name)), name))
    return model, arrays


class OperatorTest(ConversionTest):
    def passes(self, case, model, arrays):
        """False if it is refused by name."""
        done = self.try_import(model)
        if done.returncode != 0:
            self.assertEqual(done.returncode, 1, done.stderr)
            self.complaint = done.stderr.splitlines()[-1]
            self.assertTrue(any(f"{each.op_type} (" in self.complaint for each in model.graph.node), self.complaint)
            self.assertFalse((self.root / "net.prototxt").exists())
            return False
        names = [layer.top[0] for layer in self.layers() if layer.type == "Input"]
        got = self.in_crema({name: np.asarray(arrays[name], np.float32) for name in names})
        for output, value in zip(model.graph.output, case.data_sets[0][1], strict=True):
            want = np.asarray(as_array(value))
            self.assertEqual(got[output.name].shape, want.shape)
            # crema computes in float32, without the rounding of a model in float16.
            rtol, atol = (1e-2, 1e-3) if want.dtype == np.float16 else (1e-3, 1e-5)
            np.testing.assert_allclose(got[output.name], want.astype(np.float32), rtol, atol)
        return True

    def test_each_passes_or_is_refused_by_name(self):
        with warnings.catch_warnings(action="ignore"):
            np.random.seed(0)
            cases = node.collect_testcases()
        counts, unknown = collections.Counter(), set()
        for case in cases:
            kinds = {each.op_type for each in case.model.graph.node}
            if kinds & unknown and not RUNS_ALL:
                continue
            inputs = len(case.model.graph.input)
            # Real files hold all but the first input as initializers. With none left, it is folded.
            forms = {"as given": inputs, "with initializers": min(inputs, 1), "folded": 0}
            results = {}
            for form, first in forms.items():
                if first not in results:
                    with self.subTest(case.name, form=form):
                        results[first] = self.passes(case, *with_initializers(case, first))
                counts[form, results.get(first)] += 1
        print(len(cases), sorted(counts.items(), key=str))


if __name__ == "__main__":
    unittest.main()
