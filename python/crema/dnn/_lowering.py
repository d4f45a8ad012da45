"""Lowers each of OpenCV's layers to the layers of crema's that give the same numbers."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from crema import _native
from crema.dnn import _array_layers, _detection
from crema.dnn._graph import Floats, Node
from crema.dnn._prototxt import Message, decoded, encoded
from crema.dnn._scripts import LayerProtocol, Script, blaming, user_script


@dataclass(frozen=True)
class Step:
    """One layer of the net that runs."""

    type: str
    settings: Message = Message()
    weights: Sequence[Floats] = ()
    are_as_stored: bool = False  # If true, the weights are loaded as if from a weights file.
    script: object = None
    tops: int = 1
    # Which of the node's bottoms it reads. By default, all. -1 is the top of the step before.
    bottoms: Sequence[int] | None = None


def _own(node: Node, block: str, **ignored: float) -> Message:
    """Returns a block of settings, without its fillers and the fields that OpenCV never reads.

    `ignored` maps each such field to the value at which it has no effect. Any other value warns.
    """
    given = node.settings.child(block)
    for name, harmless in ignored.items():
        if given.get(name, harmless) != harmless:
            node.warn(f"OpenCV ignores {name}")
    fillers = (field.name for field in given.fields if field.name.endswith("filler"))
    return given.without("engine", *fillers, *ignored)


def _step(node: Node, type: str, weights: Sequence[Floats] = (), **blocks: Message) -> Step:
    return Step(type, Message.of(**blocks), weights, tops=node.tops)


def _ignoring(block: str, **ignored: float) -> Callable[[Node], list[Step]]:
    return lambda node: [_step(node, node.type, (), **{block: _own(node, block, **ignored)})]


def _without_settings(node: Node) -> list[Step]:
    return [_step(node, node.type)]


def _window(node: Node, block: str) -> Message:
    """Returns a convolution's or pooling's settings. OpenCV ignores a lone pad_h or pad_w."""
    given = _own(node, block)
    if ("pad_h" in given) != ("pad_w" in given):
        return _own(node, block, pad_h=0, pad_w=0)
    for stem, both in ("pad", "pad"), ("stride", "stride"), ("kernel", "kernel_size"):
        if f"{stem}_h" in given and f"{stem}_w" in given:
            given = given.without(both)
    return given


def _convolution(node: Node) -> list[Step]:
    settings = _window(node, "convolution_param").overriding(bias_term=len(node.blobs) > 1)
    return [_step(node, node.type, node.blobs, convolution_param=settings)]


def _pooling(node: Node) -> list[Step]:
    return [_step(node, "Pooling", pooling_param=_window(node, "pooling_param"))]


def _inner_product(node: Node) -> list[Step]:
    settings = _own(node, "inner_product_param", transpose=False)
    return [_step(node, "InnerProduct", node.blobs, inner_product_param=settings)]


def _has_one_factor(node: Node) -> bool:
    return bool(node.blobs) and node.blobs[0].size == 1


def _batch_norm(node: Node) -> list[Step]:
    """Lowers to a Scale, because OpenCV takes the stored statistics as they are, while crema's
    BatchNorm checks and repairs them (a correction of 0, for example)."""
    blobs = [blob.ravel() for blob in node.blobs]
    scales = node.params.get("scale_bias")
    if len(blobs) < (4 if scales else 2):
        raise ValueError(f"has only {len(blobs)} weight blobs")
    mean, variance = blobs[:2]
    if len(blobs) > 2 and not scales and node.params.get("use_global_stats", True):
        correction = 1 / blobs[2][0] if blobs[2][0] else np.float32(0)
        mean, variance = mean * correction, variance * correction
    scale, shift = blobs[-2:] if scales else (np.float32(1), np.float32(0))
    factor = scale / np.sqrt(variance + np.float32(node.params.get("eps", 1e-5)))
    weights = [np.asarray(factor), np.asarray(shift - mean * factor)]
    return [_step(node, "Scale", weights, scale_param=Message.of(bias_term=True))]


def _scale(node: Node) -> list[Step]:
    settings = _own(node, "scale_param")
    if len(node.bottoms) == 1 and _has_one_factor(node):
        settings = settings.overriding(num_axes=0)
    return [_step(node, "Scale", node.blobs, scale_param=settings)]


def _axpy_scale(_: Node) -> list[Step]:
    by_image_and_channel = Message.of(scale_param=Message.of(axis=0))
    return [Step("Flatten", bottoms=[1]), Step("Scale", by_image_and_channel, bottoms=[0, -1])]


def _prelu(node: Node) -> list[Step]:
    settings = Message.of(channel_shared=_has_one_factor(node))
    return [_step(node, "PReLU", node.blobs, prelu_param=settings)]


def _normalize(node: Node) -> list[Step]:
    node = replace(node, blobs=node.blobs or [np.ones(1, np.float32)])
    settings = _own(node, "norm_param").overriding(channel_shared=_has_one_factor(node))
    return [_step(node, "Normalize", node.blobs, norm_param=settings)]


def _lrn(node: Node) -> list[Step]:
    settings = _own(node, "lrn_param", k=1)
    if "alpha" not in settings:
        node.warn("OpenCV's default alpha is 0.0001, and not 1")
    return [_step(node, "LRN", lrn_param=settings.overriding(alpha=settings.get("alpha", 1e-4)))]


def _interp(node: Node) -> list[Step]:
    beside_zoom = {"shrink_factor": 1} if "zoom_factor" in node.params else {}
    settings = _own(node, "interp_param", pad_beg=0, pad_end=0, **beside_zoom)
    return [_step(node, "Interp", interp_param=settings)]


def _reorg(node: Node) -> list[Step]:
    settings = _own(node, "reorg_param", stride=2, reverse=False)
    return [_step(node, "Reorg", reorg_param=Message.of(stride=settings.get("reorg_stride", 2)))]


def _identity(_: Node) -> list[Step]:
    return [Step("Split", bottoms=[0])]


def _prior_box(node: Node) -> list[Step]:
    return [Step("Python", script=_detection.PriorBox(node))]


def _scripted(make: Callable[[Node], LayerProtocol]) -> Callable[[Node], list[Step]]:
    return lambda node: [Step("Python", script=Script(node, make(node)), tops=node.tops)]


def _resample(node: Node) -> list[Step]:
    factor = node.params.get("factor")
    if node.params.get("type") == "NEAREST" and len(node.bottoms) == 1 and isinstance(factor, int):
        return [_step(node, "Upsample", upsample_param=Message.of(scale=factor))]
    return _scripted(_array_layers.Resample)(node)


def _as_in_crema(node: Node) -> list[Step]:
    """Passes on a layer whose type only crema has, with its settings unchanged."""
    why = decoded(_native.why_missing(encoded(node.type)))
    if why or node.type == "Python":
        raise ValueError(f"type {why or 'Python is unknown'}; registerLayer can add it")
    return [Step(node.type, node.settings, node.blobs, are_as_stored=True, tops=node.tops)]


# These types mean the same in OpenCV as in Caffe. Each maps to its block of settings.
_BLOCKS = {
    "Crop": "crop_param",
    "ELU": "elu_param",
    "Eltwise": "eltwise_param",
    "Exp": "exp_param",
    "Flatten": "flatten_param",
    "PSROIPooling": "psroi_pooling_param",
    "Permute": "permute_param",
    "Power": "power_param",
    "ROIPooling": "roi_pooling_param",
    "ReLU": "relu_param",
    "Reshape": "reshape_param",
    "ShuffleChannel": "shuffle_channel_param",
    "Softmax": "softmax_param",
}
_LOWERINGS: dict[str, Callable[[Node], list[Step]]] = {
    **{type: _ignoring(block) for type, block in _BLOCKS.items()},
    **dict.fromkeys(("AbsVal", "BNLL", "Sigmoid", "Split", "TanH"), _without_settings),
    "AxpyScale": _axpy_scale,
    "BatchNorm": _batch_norm,
    "Concat": _ignoring("concat_param", concat_dim=1),
    "Convolution": _convolution,
    "ConvolutionDepthwise": _convolution,
    "Deconvolution": _convolution,
    "DetectionOutput": _scripted(_detection.DetectionOutput),
    "Dropout": _ignoring("dropout_param", sample_weights_test=False),
    "Identity": _identity,
    "InnerProduct": _inner_product,
    "Interp": _interp,
    "LRN": _lrn,
    "Log": _ignoring("log_param", base=-1, scale=1, shift=0),
    "MVN": _scripted(_array_layers.Mvn),
    "Normalize": _normalize,
    "NormalizeBBox": _normalize,
    "PReLU": _prelu,
    "Pooling": _pooling,
    "PriorBox": _prior_box,
    "Proposal": _scripted(_detection.Proposal),
    "ReLU6": _ignoring("relu6_param", negative_slope=0),
    "Reorg": _reorg,
    "Resample": _resample,
    "Scale": _scale,
    "Silence": _identity,
    "Slice": _ignoring("slice_param", slice_dim=1),
    "Swish": _ignoring("swish_param", beta=1),
}


def lenient_form(node: Node) -> Callable[[Node], LayerProtocol] | None:
    """Returns a slower form of the layer, for shapes that only OpenCV accepts, or else None."""
    if node.type == "Reshape" and _array_layers.TrailingReshape.suits(node):
        return _array_layers.TrailingReshape
    if node.type == "Scale" and (len(node.bottoms) > 1 or node.blobs):
        return _array_layers.ScaleByCount
    return _array_layers.BroadcastingEltwise if node.type == "Eltwise" else None


def lower(node: Node, is_lenient: bool) -> list[Step]:
    if script := user_script(node):
        return [Step("Python", script=script, tops=node.tops)]
    with blaming(node):
        if is_lenient and (make := lenient_form(node)):
            return _scripted(make)(node)
        return _LOWERINGS.get(node.type, _as_in_crema)(node)
