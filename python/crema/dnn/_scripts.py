"""Connects layers that are written in Python, a user's or this package's, to the engine."""

import contextlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Protocol, TypeAlias

import numpy as np
from numpy.typing import ArrayLike

from crema.dnn._errors import failure
from crema.dnn._graph import Floats, Node, as_matrix
from crema.dnn._prototxt import Message, Scalar, decoded, scalar

Shape: TypeAlias = tuple[int, ...]

# A user's layer gets numbers from these blocks, which OpenCV's schema has, and text from others.
_TYPED_BLOCKS = """
    accuracy argmax batch_norm bias concat contrastive_loss convolution crop data detection_output
    dropout dummy_data eltwise elu embed exp flatten hdf5_data hdf5_output hinge_loss image_data
    infogain_loss inner_product input log loss lrn memory_data mvn norm parameter permute pooling
    power prelu prior_box proposal psroi_pooling python recurrent reduction relu reshape
    roi_pooling scale sigmoid slice softmax spp tanh threshold tile transform window_data
"""


class LayerProtocol(Protocol):
    def getMemoryShapes(self, inputs: Any, /) -> Sequence[Sequence[int]]: ...

    def forward(self, inputs: Any, /) -> Sequence[ArrayLike]: ...


LayerClass: TypeAlias = Callable[[dict[str, Any], tuple[Floats, ...]], LayerProtocol]

_registered: dict[str, list[LayerClass]] = defaultdict(list)


def registerLayer(type: str, layerClass: LayerClass) -> None:
    """Adds a type of layer, or replaces one, as cv2.dnn_registerLayer does."""
    if not callable(layerClass):
        raise TypeError(f"the layer's class must be callable, not {layerClass!r}")
    _registered[type].append(layerClass)


def unregisterLayer(type: str) -> None:
    """Brings back what the type meant before it was last registered."""
    del _registered[type][-1:]


def _user_params(settings: Message) -> dict[str, Scalar | tuple[Scalar, ...]]:
    params: dict[str, Scalar | tuple[Scalar, ...]] = {}
    for block in settings.fields:
        is_typed = block.name.removesuffix("_param") in _TYPED_BLOCKS.split()
        values: dict[str, list[Scalar]] = defaultdict(list)
        for name, value, _ in Message((block,)).leaves():
            assert not isinstance(value, Message)
            text = decoded(value) if isinstance(value, bytes) else value
            values[name].append(scalar(value) if is_typed else text)
        params.update({name: v[0] if len(v) == 1 else tuple(v) for name, v in values.items()})
    return params


@contextlib.contextmanager
def blaming(node: Node) -> Iterator[None]:
    """Re-raises any exception as a crema.Error that names the layer."""
    try:
        yield
    except Exception as error:
        kind = "" if type(error) is ValueError else f"{type(error).__name__}: "
        raise failure(f"{node.place}: {kind}{error}") from error


class Script:
    """Adapts a Python layer to the engine, and checks its tops against getMemoryShapes."""

    def __init__(self, node: Node, layer: LayerProtocol) -> None:
        self._node, self._layer = node, layer
        self._bottoms: list[Shape] | None = None
        self._tops: list[Shape] = []

    def shapes(self, bottoms: Sequence[Sequence[int]]) -> list[Shape]:
        """Returns the tops' shapes. getMemoryShapes is called whenever the bottoms' shapes change,
        because a layer may remember them for its forward."""
        given = [tuple(shape) for shape in bottoms]
        if given != self._bottoms:
            self._bottoms = None
            with blaming(self._node):
                self._tops = [tuple(map(int, top)) for top in self._layer.getMemoryShapes(given)]
                least = max(self._node.read_ports, default=0) + 1
                if len(self._tops) < least:
                    raise ValueError(f"gives {len(self._tops)} shapes for {least} tops")
            self._bottoms = given
        return self._padded(self._tops, (1, 1))

    def run(self, bottoms: list[Floats]) -> list[Floats]:
        self.shapes([bottom.shape for bottom in bottoms])
        with blaming(self._node):
            tops = [np.asarray(top, np.float32) for top in self._layer.forward(tuple(bottoms))]
            if (shapes := [top.shape for top in tops]) != self._tops:
                raise ValueError(f"forward gave {shapes}, but getMemoryShapes {self._tops}")
        return self._padded(tops, np.zeros((1, 1), np.float32))

    def _padded(self, tops: list[Any], filler: Any) -> list[Any]:
        """Pads or cuts the list to the prototxt's tops. OpenCV lets a layer omit unread ones."""
        return (tops + [filler] * self._node.tops)[: self._node.tops]


def user_script(node: Node) -> Script | None:
    """Returns the Script of a user's layer, or None if the node's type is not registered. One
    instance serves all of the net's runs."""
    if node.script is None and (classes := _registered.get(node.type)):
        blobs = tuple(as_matrix(blob).copy() for blob in node.blobs)
        with blaming(node):
            node.script = Script(node, classes[-1](_user_params(node.settings), blobs))
    return node.script if isinstance(node.script, Script) else None
