"""Caffe resizes with scikit-image, and with SciPy for other than 1 or 3 channels. This gives their
numbers without them. Along each axis, resizing is a product with a matrix."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
# A spline's weights fall below 1e-11 within this many pixels.
SPLINE_REACH = 32


def _taking(places: Array, weights: Array, size: int) -> Array:
    """Returns the matrix, of `size` columns, whose row i has weights[i] in the columns places[i].

    Places outside the image are reflected about the edge pixel.
    """
    period = max(2 * size - 2, 1)
    folded = np.minimum(places % period, period - places % period).astype(int)
    matrix = np.zeros((len(places), size))
    np.add.at(matrix, (np.arange(len(places))[:, None], folded), weights)
    return matrix


def _b_spline(x: Array, order: int) -> Array:
    """Σₖ (-1)ᵏ C(n+1, k) max(0, (n+1)/2 - |x| - k)ⁿ / n!, where n is the order."""
    reach = (order + 1) / 2 - np.abs(x)
    terms = [
        (-1) ** k * math.comb(order + 1, k) * np.maximum(reach - k, 0) ** order
        for k in range(order + 1)
    ]
    total: Array = np.sum(terms, axis=0)
    return total / math.factorial(order)


def _spline(sources: Array, size: int, order: int) -> Array:
    """Returns the matrix that evaluates, at `sources`, the spline that interpolates the pixels."""
    if order == 0:
        return _taking(np.floor(sources + 0.5)[:, None], np.ones(1), size)
    offsets = np.arange(-SPLINE_REACH, SPLINE_REACH) if order > 1 else np.arange(2)
    places = np.floor(sources)[:, None] + offsets
    weights = _b_spline(places - sources[:, None], order)
    if order > 1:
        # A B-spline above order 1 blurs the pixels. Dividing by its spectrum undoes that.
        blur = np.fft.rfft(np.fft.ifftshift(_b_spline(offsets, order)))
        weights = np.fft.irfft(np.fft.rfft(weights) / blur)
    return _taking(places, weights, size)


def _catmull_rom(sources: Array, size: int) -> Array:
    places = np.floor(sources)[:, None] + np.arange(-1, 3)
    x = np.abs(places - sources[:, None])
    near, far = (1.5 * x - 2.5) * x**2 + 1, ((2.5 - 0.5 * x) * x - 4) * x + 2
    return _taking(places, np.where(x < 1, near, far), size)


def _between_centres(size: int, new_size: int, order: int) -> Array:
    sources = (np.arange(new_size) + 0.5) * (size / new_size) - 0.5
    return _catmull_rom(sources, size) if order == 3 else _spline(sources, size, order)


def _between_corners(size: int, new_size: int, order: int) -> Array:
    return _spline(np.linspace(0, size - 1, new_size), size, order)


def _blur(size: int, new_size: int) -> Array:
    """Returns the matrix of the Gaussian anti-aliasing filter that is applied before shrinking."""
    if size <= new_size:
        return np.eye(size)
    sigma = (size / new_size - 1) / 2
    offsets = np.arange(-int(4 * sigma + 0.5), int(4 * sigma + 0.5) + 1)
    bell = np.exp(-0.5 * (offsets / sigma) ** 2)
    return _taking(np.arange(size)[:, None] + offsets, bell / bell.sum(), size)


def _along_both(image: Array, dims: Sequence[int], matrix: Callable[[int, int], Array]) -> Array:
    down, across = (matrix(image.shape[axis], int(dims[axis])) for axis in (0, 1))
    product: Array = across @ np.tensordot(down, image, axes=1)
    return product


def _smoothly(image: Array, dims: Sequence[int], order: int) -> Array:
    def at_once(size: int, new_size: int) -> Array:
        matrix = _between_centres(size, new_size, order)
        return matrix @ _blur(size, new_size) if new_size < size else matrix

    if order <= 1:
        return _along_both(image, dims, at_once)
    # Higher orders overshoot, and are clipped to the range of the blurred image.
    blurred = _along_both(image, dims, _blur)
    resized = _along_both(blurred, dims, partial(_between_centres, order=order))
    return resized.clip(blurred.min(), blurred.max())


def _require_resizable(image: Array, dims: Sequence[int], order: int) -> None:
    if order not in range(6):
        raise ValueError(f"the order of interpolation must be from 0 to 5, not {order}")
    if image.ndim != 3:
        raise ValueError(f"an image is (height, width, channels), not {image.shape}")
    if image.size == 0 or min(dims[:2]) < 1:
        raise ValueError(f"an image of shape {image.shape} cannot be resized to {list(dims)}")


def resize_image(im: Array, new_dims: Sequence[int], interp_order: int = 1) -> Array:
    """Resizes an image to `new_dims`, which is (height, width). The order is 0 for the nearest
    pixel, 1 for bilinear, 3 for bicubic, and at most 5."""
    _require_resizable(im, new_dims, interp_order)
    if im.shape[2] in (1, 3):
        return _smoothly(im, new_dims, interp_order).astype(np.float32)
    resized = _along_both(im, new_dims, partial(_between_corners, order=interp_order))
    return resized.astype(np.float32)


def resize(
    image: Array, output_shape: Sequence[int], order: int = 1, *, preserve_range: bool = False
) -> Array:
    """scikit-image's function, which scripts call as `caffe.io.resize`. It gives float64, with the
    range of an integer type scaled to 1, and cannot change the number of channels."""
    channels = image[..., None] if image.ndim == 2 else image
    _require_resizable(channels, output_shape, order)
    if tuple(output_shape[2:]) not in ((), channels.shape[2:]):
        raise ValueError(f"{image.shape} and {tuple(output_shape)} differ in their channels")
    resized = _smoothly(channels, output_shape, order)
    if image.dtype.kind in "iu" and not preserve_range:
        resized /= np.iinfo(image.dtype).max
    return resized[..., 0] if image.ndim == len(output_shape) == 2 else resized
