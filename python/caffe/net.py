import os
import weakref
from collections import OrderedDict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from crema import _native
from crema._native import Blob, Error
from numpy.typing import NDArray

from caffe.layer import Layer, built_in
from caffe.process import NCCL

Path = str | os.PathLike[str]
Array = NDArray[np.float32]
LayerCallback = Callable[[int], object]


class Callbacks:
    """Keeps a net's or a solver's callbacks alive.

    A callback usually refers to its owner. The extension holds it only weakly, since the garbage
    collector cannot see a cycle that passes through C++.
    """

    def __init__(self) -> None:
        self._functions: list[Callable[..., object]] = []

    def add(self, function: Callable[..., object]) -> Callable[..., None]:
        """Keeps the function, and returns a wrapper for the extension that refers to it weakly."""
        if not callable(function):
            raise TypeError(f"a callback must be callable, and {function!r} is not")
        owner, index = weakref.ref(self), len(self._functions)
        self._functions.append(function)

        def call(*arguments: object) -> None:
            if callbacks := owner():
                callbacks._functions[index](*arguments)

        return call


class Net:
    """Net(model, phase, level=0, stages=None, weights=None), or Net(model, weights, phase)."""

    def __init__(self, network_file: Path, *arguments: Any, **named: Any) -> None:
        has_weights_first = bool(arguments) and isinstance(arguments[0], str | bytes | os.PathLike)
        order = (
            ("weights", "phase") if has_weights_first else ("phase", "level", "stages", "weights")
        )
        given = dict(zip(order, arguments, strict=False))
        if len(arguments) > len(order) or set(given) & set(named):
            raise TypeError(f"wrong arguments; the forms are {Net.__doc__}")
        self._open(network_file, **given, **named)

    def _open(
        self,
        model: Path,
        phase: int,
        level: int = 0,
        stages: Sequence[str] | None = None,
        weights: Path | None = None,
    ) -> None:
        if weights == "":
            raise Error("the name of the weights file is empty")
        self._wrap(
            _native.Net(os.fsencode(model), os.fsencode(weights or ""), phase, level, stages or [])
        )

    def _wrap(self, net: _native.Net) -> "Net":
        self._net = net
        self._blob_names, self._blobs = net.blob_names(), net.blobs()
        self._layer_names = net.layer_names()
        self._inputs, self._outputs = net.input_indices(), net.output_indices()
        self._blob_loss_weights = net.blob_loss_weights()
        self._callbacks = Callbacks()

        def by_layer(ids: Callable[[int], list[int]]) -> "OrderedDict[str, list[str]]":
            names = enumerate(self._layer_names)
            return OrderedDict((name, [self._blob_names[i] for i in ids(at)]) for at, name in names)

        self.blobs = OrderedDict(zip(self._blob_names, self._blobs, strict=True))
        self.blob_loss_weights = OrderedDict(
            zip(self._blob_names, self._blob_loss_weights, strict=True)
        )
        self.inputs = [self._blob_names[i] for i in self._inputs]
        self.outputs = [self._blob_names[i] for i in self._outputs]
        self.bottom_names, self.top_names = by_layer(net.bottom_ids), by_layer(net.top_ids)
        self.layers: list[Layer] = []
        self.params: OrderedDict[str, list[Blob]] = OrderedDict()
        for at, name in enumerate(self._layer_names):
            instance, blobs = net.layer_instance(at), net.layer_blobs(at)
            is_python = isinstance(instance, Layer)
            self.layers.append(instance if is_python else built_in(net.layer_type(at), blobs))  # type: ignore[arg-type]
            if blobs:
                self.params[name] = blobs
        self.layer_dict = OrderedDict(zip(self._layer_names, self.layers, strict=True))
        self._own_params = self._params_now()
        return self

    def _params_now(self) -> tuple[object, ...]:
        by_name = {name: list(blobs) for name, blobs in self.params.items()}
        return by_name, [list(layer.blobs) for layer in self.layers]

    def _require_own_params(self) -> None:
        if self._params_now() != self._own_params:
            raise Error("a blob of `params` or `layers` was replaced; write to its `data[...]`")

    def _forward(self, start: int, end: int) -> float:
        self._require_own_params()
        return self._net.forward(start, end)

    def _backward(self, start: int, end: int) -> None:
        self._net.backward(start, end)

    def _bottom_ids(self, layer: int) -> list[int]:
        return self._net.bottom_ids(layer)

    def _top_ids(self, layer: int) -> list[int]:
        return self._net.top_ids(layer)

    def before_forward(self, callback: LayerCallback) -> None:
        """This and the next three call callback(layer's index) around each layer.

        The net then runs a layer at a time, with nothing fused.
        """
        self._net.before_forward(self._callbacks.add(callback))

    def after_forward(self, callback: LayerCallback) -> None:
        self._net.after_forward(self._callbacks.add(callback))

    def before_backward(self, callback: LayerCallback) -> None:
        self._net.before_backward(self._callbacks.add(callback))

    def after_backward(self, callback: LayerCallback | NCCL) -> None:
        # As the solver's callback, an NCCL already sends gradients during the backward run.
        if not isinstance(callback, NCCL):
            self._net.after_backward(self._callbacks.add(callback))

    def _layer(self, name: str | None, otherwise: int) -> int:
        if name is None:
            return otherwise
        if name not in self._layer_names:
            raise ValueError(f'the net has no layer "{name}"')
        return self._layer_names.index(name)

    def _fill(self, field: str, names: list[str], arrays: Mapping[str, Array]) -> None:
        if arrays and set(arrays) != set(names):
            raise Error(f"the arguments must be the blobs {names}, not {list(arrays)}")
        for name, array in arrays.items():
            if np.shape(array)[:1] != self.blobs[name].shape[:1]:
                raise Error(
                    f'"{name}" has shape {np.shape(array)}, which is not a batch for '
                    f"{self.blobs[name].shape}; reshape the blob first"
                )
            getattr(self.blobs[name], field)[...] = array

    def forward(
        self,
        blobs: Iterable[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **inputs: Array,
    ) -> dict[str, Array]:
        """Runs the layers from `start` to `end`.

        Returns views of the data of the net's outputs (or of `end`'s tops), and of `blobs`.
        """
        self._fill("data", self.inputs, inputs)
        self._forward(self._layer(start, 0), self._layer(end, len(self.layers) - 1))
        names = self.outputs if end is None else self.top_names[end]
        return {name: self.blobs[name].data for name in [*names, *(blobs or ())]}

    def backward(
        self,
        diffs: Iterable[str] | None = None,
        start: str | None = None,
        end: str | None = None,
        **outputs: Array,
    ) -> dict[str, Array]:
        """Runs the layers from `start` back to `end`.

        Returns views of the diffs of the net's inputs (or of `end`'s bottoms), and of `diffs`.
        """
        self._fill("diff", self.outputs, outputs)
        self._backward(self._layer(start, len(self.layers) - 1), self._layer(end, 0))
        names = self.inputs if end is None else self.bottom_names[end]
        return {name: self.blobs[name].diff for name in [*names, *(diffs or ())]}

    def _batch(self, arrays: Mapping[str, Array]) -> Iterator[dict[str, Array]]:
        """Cuts the arrays into the net's batches. The last is padded with zeros."""
        rows, size = len(next(iter(arrays.values()))), self._blobs[0].shape[0]
        for first in range(0, rows, size):
            batch = {
                name: np.zeros((size, *np.shape(array[0])), np.float32)
                for name, array in arrays.items()
            }
            for name, array in arrays.items():
                batch[name][: rows - first] = array[first : first + size]
            yield batch

    def _in_batches(
        self, arrays: Mapping[str, Array], run: Callable[[dict[str, Array]], list[dict[str, Array]]]
    ) -> list[dict[str, Array]]:
        """Calls run(batch) for each batch, and concatenates the results without the padding."""
        rows = len(next(iter(arrays.values())))
        results = [
            [{name: np.array(view, ndmin=1) for name, view in part.items()} for part in run(batch)]
            for batch in self._batch(arrays)
        ]
        return [
            {name: np.concatenate([part[name] for part in parts])[:rows] for name in parts[0]}
            for parts in zip(*results, strict=True)
        ]

    def forward_all(self, blobs: Iterable[str] | None = None, **inputs: Array) -> dict[str, Array]:
        """Runs `forward` on any number of rows, a batch at a time."""
        return self._in_batches(inputs, lambda batch: [self.forward(blobs, None, None, **batch)])[0]

    def forward_backward_all(
        self,
        blobs: Iterable[str] | None = None,
        diffs: Iterable[str] | None = None,
        **arrays: Array,
    ) -> tuple[dict[str, Array], dict[str, Array]]:
        """Like forward_all, plus backward. `arrays` has the inputs' data and the outputs' diffs."""

        def run(batch: dict[str, Array]) -> list[dict[str, Array]]:
            inputs = {name: batch.pop(name) for name in self.inputs if name in batch}
            return [
                self.forward(blobs, None, None, **inputs),
                self.backward(diffs, None, None, **batch),
            ]

        outputs, gradients = self._in_batches(arrays, run)
        return outputs, gradients

    def set_input_arrays(self, data: Array, labels: Array) -> None:
        """Feeds the first layer, which must be MemoryData. It reads float32 arrays in place."""
        arrays = tuple(np.ascontiguousarray(array, np.float32) for array in (data, labels))
        self._net.set_input_arrays(*arrays)

    _set_input_arrays = set_input_arrays

    def reshape(self) -> None:
        self._net.reshape()

    def clear_param_diffs(self) -> None:
        self._net.clear_param_diffs()

    def share_with(self, other: "Net") -> None:
        self._net.share_with(other._net)

    def copy_from(self, path: Path) -> None:
        self._net.copy_from(os.fsencode(path))

    load_hdf5 = copy_from

    def save(self, path: Path) -> None:
        self._require_own_params()
        self._net.save(os.fsencode(path))

    def save_hdf5(self, path: Path) -> None:
        self._require_own_params()
        self._net.save_hdf5(os.fsencode(path))
