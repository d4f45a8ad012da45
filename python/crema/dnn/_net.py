"""cv2.dnn.Net and cv2.dnn.Layer."""

import functools
import sys
import threading
import warnings
from collections.abc import Sequence
from typing import Any, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

import crema
from crema._native import Error
from crema.dnn._blobs import four_channels
from crema.dnn._constants import DNN_TARGET_CPU, DNN_TARGET_CUDA, DNN_TARGET_CUDA_FP16
from crema.dnn._errors import failure
from crema.dnn._graph import Floats, Graph, Node, Pin, as_matrix
from crema.dnn._program import Device, Program
from crema.dnn._prototxt import Message

# Each set of outputs has a program, with packed weights of its own. Beyond this many, the least
# recently used one is dropped.
_MOST_PROGRAMS = 4
_NOT_GIVEN: Any = object()
_SHOWN_TYPES = {"AxpyScale": "Scale", "ConvolutionDepthwise": "Convolution", "Resample": "Resize"}


def _floats(blob: ArrayLike) -> Floats:
    return as_matrix(np.array(blob, np.float32, order="C"))


@functools.cache
def _why_no_gpu() -> str:
    try:
        net = 'input: "x" input_shape { dim: 1 }'
        crema.Network.from_memory(net, options=crema.Options(gpu=0))
    except Error as error:
        return str(error)
    return ""


class Layer:
    """One of a net's layers."""

    def __init__(self, net: "Net", node: Node) -> None:
        self._net, self._node = net, node

    @property
    def name(self) -> str:
        return self._node.name

    @property
    def type(self) -> str:
        return _SHOWN_TYPES.get(self._node.type, self._node.type)

    @property
    def preferableTarget(self) -> int:
        return self._net._target

    @property
    def blobs(self) -> Sequence[Floats]:
        """Copies of its weights. Assigning a list replaces them."""
        return tuple(as_matrix(blob).copy() for blob in self._node.blobs)

    @blobs.setter
    def blobs(self, blobs: Sequence[ArrayLike]) -> None:
        self._net._replace_blobs(self._node, [_floats(blob) for blob in blobs])

    def outputNameToIndex(self, outputName: str) -> int:
        """Only the tops of layer 0, which are the net's inputs, have names."""
        graph = self._net._graph
        if self._node is not graph.nodes[0]:
            return 0
        return graph.inputs.index(outputName) if outputName in graph.inputs else -1


class Net:
    """A net from readNetFromCaffe. Threads that share one take turns at its calls."""

    def __init__(self) -> None:
        self._graph = Graph(Message(), "", {})
        self._inputs: dict[int, Floats] = {}
        self._programs: dict[object, Program] = {}
        self._last: Program | None = None
        self._target = DNN_TARGET_CPU
        self._gpu: int | None = None
        self._keep_ties = False
        self._lock = threading.RLock()

    def empty(self) -> bool:
        return len(self._graph.nodes) == 1

    def setInput(
        self,
        blob: ArrayLike,
        name: str = "",
        scalefactor: float = 1.0,
        mean: float | Sequence[float] | None = None,
    ) -> None:
        """Copies (blob - mean)·scalefactor to an input, by default the first, in any shape."""
        inputs = self._graph.inputs
        if name not in inputs and (name or not inputs):
            raise failure(f'the net has no input "{name}"; its inputs are {inputs}')
        port = inputs.index(name) if name else 0
        values = np.asarray(blob)
        if values.dtype.kind not in "biuf" or values.size == 0:
            raise failure(f'the blob for the input "{inputs[port]}" is empty, or holds no numbers')
        values = as_matrix(values)
        if mean is not None and any(means := four_channels(mean)):
            if values.shape[1] > len(means):
                raise failure(f"a mean is for four channels at most, not {values.shape[1]}")
            per_channel = np.array(means[: values.shape[1]], np.float32)
            values = values - per_channel.reshape(-1, *[1] * (values.ndim - 2))
        with self._lock:
            # Reusing the buffer saves the next run from rebinding its steps' addresses.
            kept = self._inputs.get(port)
            if kept is None or kept.shape != values.shape:
                kept = self._inputs[port] = np.empty(values.shape, np.float32)
            kept[...] = values
            if scalefactor != 1:
                kept *= np.float32(scalefactor)

    @overload
    def forward(self, outputName: str | None = ...) -> Floats: ...  # type: ignore[overload-overlap]

    @overload
    def forward(self, outBlobNames: Sequence[str], /) -> tuple[Floats, ...]: ...

    @overload
    def forward(self, *, outBlobNames: Sequence[str]) -> tuple[Floats, ...]: ...

    @overload
    def forward(self, outputBlobs: None, outputName: str, /) -> tuple[Floats, ...]: ...

    def forward(
        self,
        outputName: Any = None,
        _second: Any = None,
        *,
        outBlobNames: Sequence[str] | None = None,
        outputBlobs: Any = _NOT_GIVEN,
    ) -> Floats | tuple[Floats, ...]:
        """Returns the first top of the layer with that name, or of the last layer. For a list of
        names, returns a tuple of those. forward(None, name) gives all of one layer's tops."""
        names = outputName if outBlobNames is None else outBlobNames
        if isinstance(_second, str):
            return self.forwardAndRetrieve([_second])[0]
        if names is not None and not isinstance(names, str):
            return tuple(self._run(tuple(names) or ("",)))
        if outputBlobs is not _NOT_GIVEN:
            return self.forwardAndRetrieve([names or ""])[0]
        return self._run((names or "",))[0]

    def forwardAndRetrieve(self, outBlobNames: Sequence[str]) -> tuple[tuple[Floats, ...], ...]:
        """Runs the net, and returns all the tops of each of the named layers."""
        tops = iter(self._run(tuple(outBlobNames), all_tops=True))
        counts = (self._output(name).tops for name in outBlobNames)
        return tuple(tuple(next(tops) for _ in range(count)) for count in counts)

    def _output(self, name: str) -> Node:
        graph = self._graph
        id = graph.ids.get(name) if name else len(graph.nodes) - 1
        if not id:
            problem = f"no layer \"{name}\"; ask by a layer's name, and not by a blob's"
            raise failure(f"the net has {'no layers' if self.empty() else problem}")
        return graph.nodes[id]

    def _run(self, names: tuple[str, ...], all_tops: bool = False) -> list[Floats]:
        opencv = sys.modules.get("cv2")
        threads = opencv.getNumThreads() if opencv else 0
        with self._lock:
            key = names, all_tops, self._gpu, threads, self._keep_ties
            program = self._programs.pop(key, None)
            if program is None:
                nodes = map(self._output, names)
                pins = [Pin(n, port) for n in nodes for port in range(n.tops if all_tops else 1)]
                program = Program(self._graph, pins, Device(*key[2:]))
                if len(self._programs) == _MOST_PROGRAMS:
                    del self._programs[next(iter(self._programs))]
            self._last = self._programs[key] = program
            try:
                return program.run(self._inputs)
            except Error as error:
                raise failure(error) from error.__cause__

    def getPerfProfile(self) -> tuple[int, NDArray[np.float64]]:
        """Returns the last forward's time, and each layer's, in nanoseconds (OpenCV's ticks).

        The time of fused layers counts towards the head of their chain.
        """
        with self._lock:
            times = self._last.nanoseconds() if self._last else [0] * len(self._graph.nodes)
        return sum(times[1:]), np.array(times[1:], np.float64)

    def getLayerNames(self) -> tuple[str, ...]:
        """Returns the layers' names in order of id, without layer 0, which holds the inputs."""
        return tuple(node.name for node in self._graph.nodes[1:])

    def getLayerId(self, layer: str) -> int:
        """Returns the id of the layer with that name, or -1 if there is none."""
        return self._graph.ids.get(layer, -1)

    def getLayer(self, layerId: int | str = -1, *, layerName: str | None = None) -> Layer:
        layer = layerId if layerName is None else layerName
        id = self.getLayerId(layer) if isinstance(layer, str) else layer
        if not 0 <= id < len(self._graph.nodes):
            raise failure(f"the net has no layer {layer!r}")
        return Layer(self, self._graph.nodes[id])

    def _types(self) -> list[str]:
        return ["__NetInputLayer__", *(Layer(self, node).type for node in self._graph.nodes[1:])]

    def getLayerTypes(self) -> tuple[str, ...]:
        return tuple(sorted(set(self._types())))

    def getLayersCount(self, layerType: str) -> int:
        return self._types().count(layerType)

    def getUnconnectedOutLayers(self) -> NDArray[np.int32]:
        """The ids of the layers none of whose tops is read."""
        unread = [id for id, node in enumerate(self._graph.nodes) if not node.read_ports]
        return np.array(unread, np.int32)

    def getUnconnectedOutLayersNames(self) -> tuple[str, ...]:
        return tuple(node.name for node in self._graph.nodes if not node.read_ports)

    def _holder(self, layer: int | str, index: int) -> Node:
        node = self.getLayer(layer)._node
        if not 0 <= index < len(node.blobs):
            raise failure(f"{node.place}: has {len(node.blobs)} weight blobs, so none is {index}")
        return node

    def getParam(self, layer: int | str, numParam: int = 0) -> Floats:
        """A copy of one of a layer's weight blobs."""
        return as_matrix(self._holder(layer, numParam).blobs[numParam]).copy()

    def setParam(self, layer: int | str, numParam: int, blob: ArrayLike) -> None:
        node = self._holder(layer, numParam)
        blobs = list(node.blobs)
        blobs[numParam] = _floats(blob)
        self._replace_blobs(node, blobs)

    def _replace_blobs(self, node: Node, blobs: list[Floats]) -> None:
        with self._lock:
            node.blobs, node.script = blobs, None
            self._programs.clear()

    def setPreferableBackend(self, backendId: int) -> None:
        """Does nothing, because crema's kernels serve for every backend."""

    def setPreferableTarget(self, targetId: int) -> None:
        """The CUDA targets mean the first GPU, in float32. Any other means the CPU."""
        wants_gpu = targetId in (DNN_TARGET_CUDA, DNN_TARGET_CUDA_FP16)
        if wants_gpu and _why_no_gpu():
            warnings.warn(f"crema.dnn runs on the CPU: {_why_no_gpu()}", stacklevel=2)
        self._target, self._gpu = targetId, 0 if wants_gpu and not _why_no_gpu() else None

    def enableWinograd(self, useWinograd: bool) -> None:
        self._keep_ties = not useWinograd

    def enableFusion(self, fusion: bool) -> None:
        """Does nothing, because any layer's top can be asked for even with fusion on."""
