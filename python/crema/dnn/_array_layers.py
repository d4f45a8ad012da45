"""Layers that no built-in layer computes as OpenCV does. They are rare, so NumPy runs them."""

import math
from collections.abc import Sequence
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from crema.dnn._graph import Floats, Node
from crema.dnn._scripts import Shape


class Mvn:
    """y = (x - mean) / sqrt(variance + eps). Caffe adds eps outside the root."""

    def __init__(self, node: Node) -> None:
        self._first_axis = 1 if node.params.get("across_channels") else 2
        self._divides = node.params.get("normalize_variance", True)
        self._eps = node.params.get("eps", 1e-9)

    def getMemoryShapes(self, inputs: Sequence[Shape]) -> Sequence[Shape]:
        return inputs[:1]

    def forward(self, inputs: Sequence[Floats]) -> list[Floats]:
        axes = tuple(range(self._first_axis, inputs[0].ndim))
        y = inputs[0] - inputs[0].mean(axes, keepdims=True)
        if self._divides:
            y /= np.sqrt(np.square(y).mean(axes, keepdims=True) + self._eps)
        return [y]


class Resample:
    """FlowNet's resizing: to a second bottom's size, by a factor, or to a height and width."""

    def __init__(self, node: Node) -> None:
        self._params = node.params
        self._method = self._params.get("type")
        if self._method not in ("NEAREST", "LINEAR"):
            raise ValueError("type must be NEAREST or LINEAR")

    def getMemoryShapes(self, inputs: Sequence[Shape]) -> list[Shape]:
        x, params = inputs[0], self._params
        if len(inputs) > 1:
            size = inputs[1][2:]
        elif "factor" in params:
            size = tuple(int(side * params.get("factor")) for side in x[2:])
        else:
            size = params.get("height", 0), params.get("width", 0)
        if len(x) != 4 or min(size) < 1:
            raise ValueError(f"cannot resize {x} to {size}")
        return [x[:2] + size]

    def forward(self, inputs: Sequence[Floats]) -> list[Floats]:
        y = inputs[0]
        shape = self.getMemoryShapes([x.shape for x in inputs])[0]
        for axis in 2, 3:
            side = y.shape[axis]
            at = np.arange(shape[axis], dtype=np.float32) * np.float32(side / shape[axis])
            first: NDArray[np.intp] = at.astype(np.intp)
            if self._method == "NEAREST":
                y = y.take(first, axis, mode="clip")
                continue
            share = (at % 1).reshape(-1, *[1] * (3 - axis))
            before, after = (y.take(first + i, axis, mode="clip") for i in (0, 1))
            y = before + share * (after - before)
        return [y]


# The classes below accept shapes that Caffe refuses. They replace the built-in layers only after
# such a refusal.


class BroadcastingEltwise:
    """An Eltwise that broadcasts any bottom that has one value for each channel of each image."""

    def __init__(self, node: Node) -> None:
        self._operation = {"SUM": np.add, "PROD": np.multiply, "MAX": np.maximum}[
            node.params.get("operation", "SUM")
        ]
        self._factors = node.params.all("coeff") or [1] * len(node.bottoms)

    def getMemoryShapes(self, inputs: Sequence[Shape]) -> list[Shape]:
        top = max(inputs, key=math.prod)
        if any(shape not in (top, top[:2] + (1,) * len(top[2:])) for shape in inputs):
            raise ValueError(f"its bottoms differ in shape: {inputs}")
        return [top]

    def forward(self, inputs: Sequence[Floats]) -> list[Floats]:
        terms = (x * factor for x, factor in zip(inputs, self._factors, strict=True))
        return [reduce(self._operation, terms)]


class ScaleByCount:
    """A Scale whose factors span as many axes from `axis` as their count fills, in any shape."""

    def __init__(self, node: Node) -> None:
        self._axis, self._blobs = node.params.get("axis", 1), node.blobs
        self._has_bias = node.params.get("bias_term", False)
        needed = (len(node.bottoms) == 1) + self._has_bias
        if len(self._blobs) < needed:
            raise ValueError(f"needs {needed} weight blobs, but has {len(self._blobs)}")

    def _span(self, x: Shape, count: int) -> Shape:
        first = self._axis % len(x)
        for end in range(first, len(x) + 1):
            if math.prod(x[first:end]) == count:
                return x[first:end] + (1,) * (len(x) - end)
        raise ValueError(f"{count} factors fit no axes of {x} from axis {first}")

    def getMemoryShapes(self, inputs: Sequence[Shape]) -> Sequence[Shape]:
        self._span(inputs[0], math.prod(inputs[1]) if len(inputs) > 1 else self._blobs[0].size)
        return inputs[:1]

    def forward(self, inputs: Sequence[Floats]) -> list[Floats]:
        x, scale, *_ = *inputs, *self._blobs
        span = self._span(x.shape, scale.size)
        y = x * scale.reshape(span)
        return [y + self._blobs[-1].reshape(span) if self._has_bias else y]


class TrailingReshape:
    """A Reshape to explicit sizes that hold too few values. They replace the last axes that fit."""

    def __init__(self, node: Node) -> None:
        self._sizes = tuple(node.params.all("dim"))

    @staticmethod
    def suits(node: Node) -> bool:
        sizes = node.params.all("dim")
        return min(sizes, default=0) > 0 and not node.params.without("dim").fields

    def getMemoryShapes(self, inputs: Sequence[Shape]) -> list[Shape]:
        x = inputs[0]
        for first in range(len(x)):
            if math.prod(x[first:]) == math.prod(self._sizes):
                return [x[:first] + self._sizes]
        raise ValueError(f"the shape {self._sizes} does not fit {x}")

    def forward(self, inputs: Sequence[Floats]) -> list[Floats]:
        return [inputs[0].reshape(self.getMemoryShapes([inputs[0].shape])[0])]
