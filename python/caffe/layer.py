"""Layers that are written in Python."""

import importlib
from collections.abc import Iterable, Sequence

from crema._native import Blob


class Blobs(list[Blob]):
    def add_blob(self, *shape: int) -> None:
        """Adds a weight blob. Only `setup` may."""
        self.append(Blob(shape))


class Layer:
    """The base of Python layers, and what `Net.layers` has for the others."""

    type = "Python"
    blobs: Blobs
    param_str: str
    param_str_: str  # py-faster-rcnn's spelling.
    phase: int

    def __init__(self, *_: object) -> None:
        pass

    def setup(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        pass

    def reshape(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        pass

    def forward(self, bottom: Sequence[Blob], top: Sequence[Blob]) -> None:
        raise NotImplementedError(f"{self.__class__.__name__} has no forward")

    def backward(
        self, top: Sequence[Blob], propagate_down: Sequence[bool], bottom: Sequence[Blob]
    ) -> None:
        if any(propagate_down) or self.blobs:
            raise NotImplementedError(f"{self.__class__.__name__} has no backward")


def built_in(kind: str, blobs: Iterable[Blob]) -> Layer:
    layer = Layer()
    layer.type, layer.blobs = kind, Blobs(blobs)
    return layer


def instantiate(module: str, name: str, param_str: str, phase: int) -> Layer | str:
    """A layer, or why there is none. The extension adds the file and the line to that."""
    try:
        kind = getattr(importlib.import_module(module), name, None)
    except (ImportError, SyntaxError) as error:
        return f'"{module}" cannot be imported: {error}'
    if not (isinstance(kind, type) and issubclass(kind, Layer)):
        return f'"{module}" has no subclass of caffe.Layer called "{name}"'
    # Caffe passes the constructor one argument, which a class with its own must take.
    layer = kind(None)
    layer.blobs, layer.phase = Blobs(), phase
    layer.param_str = layer.param_str_ = param_str
    return layer
