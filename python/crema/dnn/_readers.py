"""Loading a net from two files, or from their contents."""

import os
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from crema._native import Error
from crema.dnn._errors import failure
from crema.dnn._graph import Graph, read_weights
from crema.dnn._net import Net
from crema.dnn._prototxt import read_net

Buffer: TypeAlias = bytes | bytearray | memoryview | NDArray[np.uint8]
Source: TypeAlias = str | os.PathLike[str] | Buffer

_BUFFERS = bytes, bytearray, memoryview, np.ndarray
_ENDINGS = ".caffemodel", ".prototxt"


def _opened(source: Source, name: str) -> tuple[str, bytes | None]:
    """Returns the source's name for error messages, and its contents, or None if it is a path."""
    if isinstance(source, str | os.PathLike):
        return os.fsdecode(source), None
    if not isinstance(source, _BUFFERS):
        raise Error(f"the {name} must be a path or bytes, not {type(source).__name__}")
    return name, bytes(source)


def readNetFromCaffe(
    prototxt: Source = "",
    caffeModel: Source | None = None,
    *,
    bufferProto: Buffer | None = None,
    bufferModel: Buffer | None = None,
) -> Net:
    """Loads a net. As in OpenCV, layers' shapes and types are checked at the first forward."""
    model = caffeModel if bufferModel is None else bufferModel
    try:
        file, text = _opened(prototxt if bufferProto is None else bufferProto, "prototxt")
        definition = read_net(file, text)
        weights_file, contents = _opened("" if model is None else model, "weights")
        net = Net()
        weights = read_weights(weights_file, contents) if weights_file else {}
        net._graph = Graph(definition, file, weights)
    except Error as error:
        raise failure(error) from None
    return net


def caffe_sources(*args: Any, **keywords: Any) -> tuple[Source, Source] | None:
    """The prototxt and the weights, if these arguments of readNet are for a Caffe model."""
    from_buffers = "bufferModel" in keywords or isinstance(args[1] if args[1:] else "", _BUFFERS)
    names = ("framework", "bufferModel", "bufferConfig")
    given = dict(
        zip(names if from_buffers else ("model", "config", "framework"), args, strict=False)
    )
    given.update(keywords)
    framework = str(given.get("framework") or "").lower()
    if from_buffers:
        return (
            (given.get("bufferConfig", b""), given["bufferModel"]) if framework == "caffe" else None
        )
    model, config = (os.fsdecode(given.get(name) or "") for name in ("model", "config"))
    if framework != "caffe" and not any(path.endswith(_ENDINGS) for path in (model, config)):
        return None
    is_swapped = model.endswith(".prototxt") or config.endswith(".caffemodel")
    return (model, config) if is_swapped else (config, model)


def readNet(*args: Any, **keywords: Any) -> Net:
    """readNet(model, config, framework), with the two files in either order, or
    readNet("caffe", bufferModel, bufferConfig)."""
    if sources := caffe_sources(*args, **keywords):
        return readNetFromCaffe(*sources)
    raise failure('readNet needs a .prototxt, a .caffemodel or the framework "caffe"')
