"""How the pixels of a NetSpec's tops line up, which tells a fully convolutional net where to crop.

A map is (axis, scale, shift): along the axes after `axis`, x in one top is at scale·x + shift in
the other. An axis of None suits any.
"""

from typing import Any

import numpy as np

from caffe.net_spec import Function, Top, layers

Map = tuple[int | None, Any, Any]

IDENTITY: Map = (None, 1, 0)
PASS_THROUGH_LAYERS = [
    "AbsVal",
    "BatchNorm",
    "Bias",
    "BNLL",
    "Dropout",
    "Eltwise",
    "ELU",
    "Exp",
    "Log",
    "LRN",
    "MVN",
    "Power",
    "PReLU",
    "ReLU",
    "Scale",
    "Sigmoid",
    "Split",
    "TanH",
    "Threshold",
]


class UndefinedMapException(Exception):
    """A layer has no map from its bottom's coordinates to its top's."""


class AxisMismatchException(Exception):
    """Two maps are along different axes."""


class _CropError(AssertionError, ValueError):
    """No crop can align the two tops. This is an AssertionError too, because Caffe asserts here."""


class _WindowError(AssertionError, RuntimeError, UndefinedMapException):
    """A layer uses the _h and _w fields, which are unsupported. Caffe raises AssertionError."""


def compose(base_map: Map, next_map: Map) -> Map:
    """Returns the map that applies next_map first, and then base_map."""
    (axis, scale, shift), (next_axis, next_scale, next_shift) = base_map, next_map
    if None not in (axis, next_axis) and axis != next_axis:
        raise AxisMismatchException(f"axes {axis} and {next_axis}")
    return next_axis if axis is None else axis, scale * next_scale, scale * next_shift + shift


def inverse(mapping: Map) -> Map:
    axis, scale, shift = mapping
    return axis, 1 / scale, -shift / scale


def conv_params(fn: Function) -> tuple[int, Any, Any, Any]:
    """Returns a convolution's or pooling's axis, stride, dilated kernel size and padding."""
    settings = fn.params.get("convolution_param", fn.params.get("pooling_param", fn.params))
    if any(key.endswith(("_h", "_w")) for key in settings):
        raise _WindowError("give kernel_size, stride and pad, not their _h and _w forms")
    kernel, stride, pad, dilation = (
        np.array(settings.get(key, default), ndmin=1)
        for key, default in (("kernel_size", 1), ("stride", 1), ("pad", 0), ("dilation", 1))
    )
    return settings.get("axis", 1), stride, dilation * (kernel - 1) + 1, pad


def crop_params(fn: Function) -> tuple[int, Any]:
    """Returns a Crop's axis and offsets."""
    settings = fn.params.get("crop_param", fn.params)
    return settings.get("axis", 2), np.array(settings.get("offset", 0), ndmin=1)


def _window_map(fn: Function) -> Map:
    """Returns the map from an output's position to the centre of the window that it reads."""
    axis, stride, extent, pad = conv_params(fn)
    return axis, stride, (extent - 1) / 2 - pad


def coord_map(fn: Function) -> Map:
    """Returns the map from a layer's bottom to its top."""
    if fn.type_name in ("Convolution", "Pooling", "Im2col"):
        return inverse(_window_map(fn))
    if fn.type_name == "Deconvolution":
        return _window_map(fn)
    if fn.type_name == "Crop":
        axis, offsets = crop_params(fn)
        return axis - 1, 1, -offsets
    if fn.type_name in PASS_THROUGH_LAYERS:
        return IDENTITY
    raise UndefinedMapException(fn.type_name)


def _maps_to(end: Top, obstacles: list[UndefinedMapException]) -> dict[Top, Map]:
    """Returns the map to `end` from each top that it is computed from, the nearest first.

    The search stops at a layer that has no map, and adds that layer's error to `obstacles`.
    """
    maps, pending = {end: IDENTITY}, [end]
    for top in pending:
        try:
            through = compose(maps[top], coord_map(top.fn))
        except UndefinedMapException as error:
            obstacles.append(error)
            continue
        # A Crop takes only the shape of its second bottom.
        for bottom in top.fn.inputs[: 1 if top.fn.type_name == "Crop" else None]:
            if bottom not in maps:
                maps[bottom] = through
                pending.append(bottom)
    return maps


def coord_map_from_to(top_from: Top, top_to: Top) -> Map:
    """Returns the map from top_from to top_to, by way of a common ancestor."""
    obstacles: list[UndefinedMapException] = []
    to_first = _maps_to(top_from, obstacles)
    for source, to_second in _maps_to(top_to, obstacles).items():
        if source in to_first:
            return compose(to_second, inverse(to_first[source]))
    for error in obstacles:
        if isinstance(error, _WindowError):
            raise error
    raise RuntimeError(
        "the two tops are not computed from one blob by layers that keep its pixels in line"
    )


def crop(top_from: Top, top_to: Top) -> Any:
    """Returns a Crop layer that aligns top_from with top_to."""
    axis, scale, shift = coord_map_from_to(top_from, top_to)
    offsets = -np.array(shift, ndmin=1)
    if (
        not np.allclose(scale, 1)
        or (offsets < 0).any()
        or not np.allclose(offsets, offsets.round())
    ):
        raise _CropError(f"no crop gives a scale of {scale} and a shift of {shift}")
    settings = {
        "axis": (1 if axis is None else axis) + 1,
        "offset": offsets.round().astype(int).tolist(),
    }
    return layers.Crop(top_from, top_to, crop_param=settings)
