"""Puts the Caffe importer into OpenCV."""

import functools
from collections.abc import Callable
from typing import Any

from crema.dnn import _constants
from crema.dnn._readers import caffe_sources, readNetFromCaffe
from crema.dnn._scripts import registerLayer, unregisterLayer


def _before(own: Callable[..., None], opencv: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(opencv)
    def both(*args: Any, **keywords: Any) -> None:
        own(*args, **keywords)
        opencv(*args, **keywords)

    return both


def install() -> None:
    """Makes cv2.dnn load Caffe models with crema. Other formats stay OpenCV's own."""
    import cv2

    if getattr(cv2.dnn, "readNetFromCaffe", None) is readNetFromCaffe:
        return
    read_in_opencv = cv2.dnn.readNet

    @functools.wraps(read_in_opencv)
    def read(*args: Any, **keywords: Any) -> Any:
        sources = caffe_sources(*args, **keywords)
        return readNetFromCaffe(*sources) if sources else read_in_opencv(*args, **keywords)

    cv2.dnn.readNet, cv2.dnn.readNetFromCaffe = read, readNetFromCaffe
    cv2.dnn_registerLayer = _before(registerLayer, cv2.dnn_registerLayer)
    cv2.dnn_unregisterLayer = _before(unregisterLayer, cv2.dnn_unregisterLayer)
    for name, value in vars(_constants).items():
        if name.startswith("DNN_") and not hasattr(cv2.dnn, name):
            setattr(cv2.dnn, name, value)
