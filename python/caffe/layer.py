"""Layers that are written in Python."""

import importlib
from collections.abc import Iterable, Sequence

from crema._native import Blob


class Blobs(list[Blob]):
    def add_blob(self, *shape: int) -> None:
        """Adds a weight blob. A layer may call this only in its `setup`."""
        self.append(Blob(shape))


class Layer:
    """The base class of Python layers. In `Net.layers`, it also represents the built-in ones."""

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
    """Returns the user's layer, or an error message, to which C++ adds the file and the line."""
    try:
        kind = getattr(importlib.import_module(module), name, None)
    except (ImportError, SyntaxError) as error:
        return f'"{module}" cannot be imported: {error}'
    if not (isinstance(kind, type) and issubclass(kind, Layer)):
        return f'"{module}" has no subclass of caffe.Layer called "{name}"'
    # Caffe passes the constructor one argument, so a user's own __init__ expects one.
    layer = kind(None)
    layer.blobs, layer.phase = Blobs(), phase
    layer.param_str = layer.param_str_ = param_str
    return layer
