"""Conversions between images and blobs."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crema import _native
from crema.dnn._errors import failure

_CV_8U, _CV_32F = 0, 5

Image = NDArray[Any]
Mean = float | Sequence[float] | None


def four_channels(mean: Mean) -> list[float]:
    """As in OpenCV, a lone number is for the first channel only, and the others get 0."""
    values = [] if mean is None else np.ravel(mean).astype(float).tolist()
    if len(values) > 4:
        raise failure(f"a mean has four values at most, not {len(values)}")
    return values + [0.0] * (4 - len(values))


def _pixels(image: Image) -> Image:
    """Returns the image as a contiguous (height, width, channels) array of uint8 or float32."""
    if not isinstance(image, np.ndarray) or image.dtype.kind not in "iuf":
        raise failure(f"an image must be an array of numbers, not {type(image).__name__}")
    pixels = image[..., None] if image.ndim == 2 else image
    if pixels.ndim != 3 or pixels.shape[2] not in (1, 3, 4) or pixels.size == 0:
        raise failure(f"an array of shape {image.shape} is no image of 1, 3 or 4 channels")
    return np.ascontiguousarray(pixels, np.uint8 if image.dtype == np.uint8 else np.float32)


def _samplings(given: Sequence[int], wanted: Sequence[int], crop: bool) -> list[_native.Sampling]:
    """Returns the Sampling of the height and the width. To crop, it scales to cover the blob."""
    sides = list(zip(given, wanted, strict=True))
    if not crop:
        return [_native.Sampling(1 / (new / old), 0) for old, new in sides]
    factor = float(max(np.float32(new) / np.float32(old) for old, new in sides))
    scaled = [round(old * factor) for old in given]
    step = 1.0 if scaled == list(given) else 1 / factor
    return [_native.Sampling(step, (a - b) // 2) for a, b in zip(scaled, wanted, strict=True)]


def blobFromImages(
    images: Iterable[Image],
    scalefactor: float | None = 1.0,
    size: Sequence[int] | None = None,
    mean: Mean = None,
    swapRB: bool = False,
    crop: bool = False,
    ddepth: int = _CV_32F,
) -> NDArray[Any]:
    """(image - mean)·scalefactor, as (images, channels, height, width). `size` is (width, height),
    by default the first image's. `mean` is in the order of the blob's channels."""
    pixels = [_pixels(image) for image in images]
    if len({image.shape[2] for image in pixels}) != 1:
        raise failure("a blob needs an image at least, and the same channels in each")
    scale, means = 1.0 if scalefactor is None else scalefactor, four_channels(mean)
    if ddepth != _CV_32F and (ddepth != _CV_8U or scale != 1 or any(means)):
        raise failure("ddepth must be CV_32F or, with no scalefactor and no mean, CV_8U")
    sides = tuple(size)[::-1] if size is not None and any(size) else pixels[0].shape[:2]
    if len(sides) != 2 or not all(isinstance(n, int | np.integer) and n > 0 for n in sides):
        raise failure(f"size must be two whole numbers above 0, not {size}")

    channels = pixels[0].shape[2]
    order = (2, 1, 0, 3) if swapRB and channels > 1 else (0, 1, 2, 3)
    planes = [_native.Plane(order[c], means[c], scale) for c in range(channels)]
    blob = np.empty((len(pixels), channels, *sides), np.float32)
    for image, part in zip(pixels, blob, strict=True):
        down, across = _samplings(image.shape[:2], sides, crop)
        _native.write_planes(image, part, down, across, planes)
    return blob if ddepth == _CV_32F else np.rint(blob).clip(0, 255).astype(np.uint8)


def blobFromImage(
    image: Image,
    scalefactor: float | None = 1.0,
    size: Sequence[int] | None = None,
    mean: Mean = None,
    swapRB: bool = False,
    crop: bool = False,
    ddepth: int = _CV_32F,
) -> NDArray[Any]:
    """blobFromImages, for a batch of one."""
    return blobFromImages([image], scalefactor, size, mean, swapRB, crop, ddepth)


def imagesFromBlob(blob_: NDArray[np.float32]) -> tuple[NDArray[np.float32], ...]:
    """Returns each image as (height, width, channels), or as (height, width) if it is grey."""
    if np.ndim(blob_) != 4:
        raise failure(f"a blob of images has four axes, not the shape {np.shape(blob_)}")
    images = blob_[:, 0] if blob_.shape[1] == 1 else blob_.transpose(0, 2, 3, 1)
    return tuple(image.copy() for image in images)
