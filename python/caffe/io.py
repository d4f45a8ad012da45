"""Converts arrays, messages and images. An image is (height, width, channels), from 0 to 1."""

import os
from collections.abc import Mapping, Sequence
from typing import IO, Any

import numpy as np
from crema import _native
from numpy.typing import NDArray

from caffe.proto import caffe_pb2
from caffe.resizing import resize, resize_image

__all__ = [
    "Transformer",
    "array_to_blobproto",
    "array_to_datum",
    "arraylist_to_blobprotovector_str",
    "blobproto_to_array",
    "blobprotovector_str_to_arraylist",
    "caffe_pb2",
    "datum_to_array",
    "load_image",
    "oversample",
    "resize",
    "resize_image",
]

Array = NDArray[Any]
LUMINANCE = np.array([[0.2125], [0.7154], [0.0721]])  # The weights of red, green and blue.


class _ImageError(_native.Error, OSError, ValueError):
    """Is both an OSError and a ValueError, because Caffe's image readers may raise either."""


def blobproto_to_array(blob: Any, return_diff: bool = False) -> Array:
    values = (blob.diff or blob.double_diff) if return_diff else (blob.data or blob.double_data)
    axes = ("num", "channels", "height", "width")
    is_old = any(blob.HasField(axis) for axis in axes)
    shape = [getattr(blob, axis) for axis in axes] if is_old else list(blob.shape.dim)
    return np.array(values, np.float64).reshape(shape)


def array_to_blobproto(arr: Array, diff: Array | None = None) -> Any:
    blob = caffe_pb2.BlobProto(shape={"dim": arr.shape}, data=arr.ravel().tolist())
    if diff is not None:
        blob.diff.extend(diff.ravel().tolist())
    return blob


def arraylist_to_blobprotovector_str(arraylist: Sequence[Array]) -> bytes:
    vector = caffe_pb2.BlobProtoVector(blobs=[array_to_blobproto(each) for each in arraylist])
    return bytes(vector.SerializeToString())


def blobprotovector_str_to_arraylist(data: bytes) -> list[Array]:
    return [blobproto_to_array(blob) for blob in caffe_pb2.BlobProtoVector.FromString(data).blobs]


def array_to_datum(arr: Array, label: int | None = None) -> Any:
    if arr.ndim != 3:
        raise ValueError(f"a Datum is (channels, height, width), not {arr.shape}")
    datum = caffe_pb2.Datum(channels=arr.shape[0], height=arr.shape[1], width=arr.shape[2])
    if arr.dtype == np.uint8:
        datum.data = arr.tobytes()
    else:
        datum.float_data.extend(arr.ravel().tolist())
    if label is not None:
        datum.label = label
    return datum


def datum_to_array(datum: Any) -> Array:
    if datum.encoded:
        return _native.decode_image(datum.data).transpose(2, 0, 1)
    values = (
        np.frombuffer(datum.data, np.uint8).copy() if datum.data else np.array(datum.float_data)
    )
    return values.reshape(datum.channels, datum.height, datum.width)


def load_image(filename: str | os.PathLike[str] | IO[bytes], color: bool = True) -> Array:
    """Reads an image file as RGB, or as grey if `color` is false. Alpha is dropped."""
    if isinstance(filename, str | os.PathLike):
        with open(filename, "rb") as file:
            return load_image(file, color)
    try:
        image = _native.decode_image(filename.read())[..., 2::-1] / 255
    except _native.Error as error:
        raise _ImageError(f"{getattr(filename, 'name', 'the image')}: {error}") from None
    if image.shape[2] == 1:
        image = image.repeat(3 if color else 1, axis=2)
    elif not color:
        image = image @ LUMINANCE
    return image.astype(np.float32)


def oversample(images: Sequence[Array] | Array, crop_dims: Sequence[int]) -> Array:
    """Returns ten crops of each image: its four corners and its centre, and then those mirrored."""
    (height, width), crops = crop_dims, []
    for image in images:
        low, right = image.shape[0] - height, image.shape[1] - width
        places = [(0, 0), (0, right), (low, 0), (low, right), (low // 2, right // 2)]
        five = [image[y : y + height, x : x + width] for y, x in places]
        crops += five + [crop[:, ::-1] for crop in five]
    return np.array(crops, np.float32)


class Transformer:
    """Turns images into a net's inputs: resize, transpose, channel_swap, raw_scale, mean and
    input_scale, in that order. `inputs` maps each input's name to its shape."""

    def __init__(self, inputs: Mapping[str, Sequence[int]]) -> None:
        self.inputs = inputs
        self.transpose: dict[str, Sequence[int]] = {}
        self.channel_swap: dict[str, Sequence[int]] = {}
        self.raw_scale: dict[str, float] = {}
        self.mean: dict[str, Array] = {}
        self.input_scale: dict[str, float] = {}

    def _shape(self, name: str) -> tuple[int, ...]:
        if name not in self.inputs:
            raise ValueError(f'"{name}" is not one of the inputs {list(self.inputs)}')
        return tuple(self.inputs[name])

    def preprocess(self, in_: str, data: Array) -> Array:
        size = self._shape(in_)[2:]
        array = np.array(
            data if data.shape[:2] == size else resize_image(data.astype(np.float32), size),
            np.float32,
        )
        if in_ in self.transpose:
            array = array.transpose(self.transpose[in_])
        if in_ in self.channel_swap:
            array = array[list(self.channel_swap[in_])]
        array *= self.raw_scale.get(in_, 1)
        array -= self.mean.get(in_, 0)
        array *= self.input_scale.get(in_, 1)
        return array

    def deprocess(self, in_: str, data: Array) -> Array:
        """Undoes `preprocess`, except for the resizing."""
        self._shape(in_)
        array = data.squeeze().copy()
        array /= self.input_scale.get(in_, 1)
        array += self.mean.get(in_, 0)
        array /= self.raw_scale.get(in_, 1)
        if in_ in self.channel_swap:
            array = array[np.argsort(self.channel_swap[in_])]
        if in_ in self.transpose:
            array = array.transpose(np.argsort(self.transpose[in_]))
        return array

    def set_transpose(self, in_: str, order: Sequence[int]) -> None:
        if len(order) != len(self._shape(in_)) - 1:
            raise ValueError(f"{order} is not an order of the axes of {self._shape(in_)[1:]}")
        self.transpose[in_] = order

    def set_channel_swap(self, in_: str, order: Sequence[int]) -> None:
        if len(order) != self._shape(in_)[1]:
            raise ValueError(f"{order} is not an order of {self._shape(in_)[1]} channels")
        self.channel_swap[in_] = order

    def set_raw_scale(self, in_: str, scale: float) -> None:
        self._shape(in_)
        self.raw_scale[in_] = scale

    def set_input_scale(self, in_: str, scale: float) -> None:
        self._shape(in_)
        self.input_scale[in_] = scale

    def set_mean(self, in_: str, mean: Array) -> None:
        """Sets the mean: a value for each channel, or an image, which is resized to the input."""
        channels, *size = self._shape(in_)[1:]
        mean = np.asarray(mean)
        image = mean[:, None, None] if mean.ndim == 1 else mean[None] if mean.ndim == 2 else mean
        if image.ndim != 3 or len(image) != channels:
            raise ValueError(f"a mean of shape {mean.shape} does not suit {self._shape(in_)}")
        if mean.ndim > 1 and list(image.shape[1:]) != size:
            image = resize_image(image.transpose(1, 2, 0), size).transpose(2, 0, 1)
        self.mean[in_] = image
