"""Each of the onnx package's operator tests passes through import_onnx, or is refused by name.

All of them take minutes, so a seeded sample runs unless CREMA_ALL_ONNX_CASES is set.
"""

import collections
import os
import random
import re
import unittest
import warnings

import numpy as np
from onnx.backend.test.case import node

import onnx
from onnx import numpy_helper

from onnx_graphs import ConversionTest

SAMPLE = 200


def as_array(value):
    return numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else value


def with_initializers(case, first):
    """The model and its inputs, with the arrays from the `first` on made initializers."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    names = [each.name for each in model.graph.input]
    arrays = dict(zip(names, map(as_array, case.data_sets[0][0]), strict=False))
    for name in names[first:]:
        if isinstance(arrays.get(name), np.ndarray | np.generic):
            array = np.asarray(arrays.pop(name))
            model.graph.initializer.append(numpy_helper.from_array(array, name))
    return model, arrays


class OperatorTest(ConversionTest):
    def complaint_about(self, case, model, arrays):
        """Empty if the model imports, and gives the case's outputs."""
        done = self.try_import(model)
        if done.returncode != 0:
            self.assertEqual(done.returncode, 1, done.stderr)
            complaint = done.stderr.splitlines()[-1]
            self.assertTrue(
                any(f"{op.op_type} (" in complaint for op in model.graph.node), complaint
            )
            self.assertFalse((self.root / "net.prototxt").exists())
            return complaint
        names = [layer.top[0] for layer in self.layers() if layer.type == "Input"]
        got = self.in_crema({name: np.asarray(arrays[name], np.float32) for name in names})
        for output, value in zip(model.graph.output, case.data_sets[0][1], strict=True):
            want = np.asarray(as_array(value))
            self.assertEqual(got[output.name].shape, want.shape)
            # crema computes in float32, without the rounding of a model in float16.
            rtol, atol = (1e-2, 1e-3) if want.dtype == np.float16 else (1e-3, 1e-5)
            np.testing.assert_allclose(got[output.name], want.astype(np.float32), rtol, atol)
        return ""

    def test_each_passes_or_is_refused_by_name(self):
        with warnings.catch_warnings(action="ignore"):
            np.random.seed(0)
            cases = sorted(node.collect_testcases(), key=lambda case: case.name)
        if "CREMA_ALL_ONNX_CASES" not in os.environ:
            cases = random.Random(0).sample(cases, SAMPLE)
        passed = collections.Counter()
        for case in cases:
            inputs, complaints = len(case.model.graph.input), {}
            # Real files hold all but the first input as initializers. With none left, it is folded.
            forms = {"as given": inputs, "with initializers": min(inputs, 1), "all constant": 0}
            for form, first in forms.items():
                with self.subTest(case.name, form=form):
                    if first not in complaints:
                        complaints[first] = self.complaint_about(
                            case, *with_initializers(case, first)
                        )
                    passed[form] += not complaints[first]
                # An operator that is named with no reason is refused in any form.
                if re.search(r'\(node "[^"]*"[,)]', complaints.get(first, "")):
                    break
        print(f"Of {len(cases)} cases, these pass: {dict(passed)}")
        self.assertGreater(passed["with initializers"], len(cases) / 5)


if __name__ == "__main__":
    unittest.main()
