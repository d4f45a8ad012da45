"""Detection layers, whose defaults, rounding and rows differ between OpenCV and Caffe's forks."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from crema import _native
from crema.dnn._graph import Floats, Node
from crema.dnn._prototxt import Message
from crema.dnn._scripts import Shape, blaming

Places = NDArray[np.intp]


def _grid(
    cells: Sequence[int], steps: Sequence[float], offsets: Floats, sizes: Sequence[Sequence[float]]
) -> Floats:
    """(left, top, right, bottom) for each cell, size and offset. All pairs are (x, y)."""
    places = np.indices(cells[::-1], np.float32)[::-1].reshape(2, -1).T
    centres = (places[:, None, None] + offsets) * np.array(steps, np.float32)
    halves = np.array(sizes, np.float32)[:, None] / 2
    boxes: Floats = np.concatenate([centres - halves, centres + halves], axis=-1)
    return boxes.reshape(-1, 4)


def _prior_sizes(params: Message) -> list[tuple[float, float]]:
    if "width" in params:
        return list(zip(params.all("width"), params.all("height"), strict=True))
    ratios = [1.0]
    for ratio in params.all("aspect_ratio"):
        if all(abs(ratio - known) >= 1e-6 for known in ratios):
            ratios += [ratio, 1 / ratio] if params.get("flip", True) else [ratio]
    least, most = params.all("min_size"), params.all("max_size")
    if not least or len(most) not in (0, len(least)):
        raise ValueError("needs min_size, and max_size once for each or not at all")
    sizes = []
    for i, side in enumerate(least):
        sides = [side, math.sqrt(side * most[i])] if most else [side]
        sizes += [(each, each) for each in sides]
        sizes += [(side * math.sqrt(ratio), side / math.sqrt(ratio)) for ratio in ratios[1:]]
    return sizes


class PriorBox:
    """SSD's prior boxes. The engine calls `constant` only when the bottoms' shapes change."""

    def __init__(self, node: Node) -> None:
        self._node, self._params = node, node.params
        offset = [self._params.get("offset", 0.5)]
        offsets = [self._params.all(name) or offset for name in ("offset_w", "offset_h")]
        self._offsets: Floats = np.array(offsets, np.float32).T
        self._sizes = _prior_sizes(self._params)
        self._variances = self._params.all("variance") or [0.1]
        if len(self._variances) not in (1, 4):
            raise ValueError("variance must be given once or four times")

    def shapes(self, bottoms: Sequence[Sequence[int]]) -> list[Shape]:
        with blaming(self._node):
            if [len(shape) for shape in bottoms] != [4, 4]:
                raise ValueError(f"needs two bottoms of four axes, not {bottoms}")
        return [(1, 2, math.prod(bottoms[0][2:]) * len(self._sizes) * len(self._offsets) * 4)]

    def constant(self, bottoms: Sequence[Sequence[int]]) -> Floats:
        with blaming(self._node):
            return self._boxes(*((shape[3], shape[2]) for shape in bottoms))

    def _boxes(self, cells: Shape, image: Shape) -> Floats:
        params = self._params
        steps = [
            params.get(name) or params.get("step") or side / count
            for name, side, count in zip(("step_w", "step_h"), image, cells, strict=True)
        ]
        boxes = _grid(cells, steps, self._offsets, self._sizes)
        if params.get("normalized_bbox", True):
            boxes /= np.array(image * 2, np.float32)
        else:
            boxes[:, 2:] -= 1
        if params.get("clip", True):
            boxes = boxes.clip(0, 1)
        return np.stack([boxes, np.broadcast_to(self._variances, boxes.shape)], dtype=np.float32)


def _best(scores: Floats, least: float, most: int) -> Places:
    """Returns the indices of the `most` highest scores above `least`, highest first. Ties keep
    their order."""
    places = np.flatnonzero(scores > np.float32(least))
    if len(places) > most:
        above = scores[places]
        places = places[above >= np.partition(above, -most)[-most]]
    return places[np.argsort(-scores[places], kind="stable")[:most]]


@dataclass(frozen=True)
class _Coder:
    is_centred: bool
    pixel: int  # 1 if the corners are inclusive pixel coordinates, and else 0.

    def decode(self, priors: Floats, offsets: Floats) -> Floats:
        if not self.is_centred:
            return priors + offsets
        sizes = priors[:, 2:] - priors[:, :2] + self.pixel
        centres = offsets[:, :2] * sizes + (priors[:, :2] + sizes / 2)
        with np.errstate(over="ignore"):
            halves = np.exp(offsets[:, 2:]) * sizes / 2
        return np.concatenate([centres - halves, centres + halves], axis=1, dtype=np.float32)


def _clip(boxes: Floats, height: float, width: float) -> None:
    boxes.clip(0, np.array([width, height] * 2, np.float32), out=boxes)


class DetectionOutput:
    """SSD's detections, as rows of (image, class, score, left, top, right, bottom).

    The top has keep_top_k rows for each image. Detections come first, and unused rows are zeros.
    """

    def __init__(self, node: Node) -> None:
        params = node.params
        self._classes = params.get("num_classes", 0)
        code = params.get("code_type", "CORNER")
        if self._classes < 1 or code not in ("CORNER", "CENTER_SIZE"):
            raise ValueError("needs num_classes, and a code_type of CORNER or CENTER_SIZE")
        self._coder = _Coder(code == "CENTER_SIZE", 1 - params.get("normalized_bbox", True))
        self._labels = np.setdiff1d(range(self._classes), params.get("background_label_id", 0))
        self._box_sets = 1 if params.get("share_location", True) else self._classes
        self._has_variances = not params.get("variance_encoded_in_target")
        self._clips = params.get("clip")
        self._least_score = params.get("confidence_threshold", 0)
        self._most_overlap = params.get("nms_threshold", 0.3)
        self._top_k, self._keep_top_k = params.get("top_k", -1), params.get("keep_top_k", -1)

    def _limits(self, priors: int) -> tuple[int, int]:
        """Returns the most boxes to keep for one class, and for one image."""
        per_class = self._top_k if self._top_k > 0 else priors
        most = max(min(per_class, priors) * len(self._labels), 1)
        return per_class, self._keep_top_k if self._keep_top_k > 0 else most

    def getMemoryShapes(self, inputs: Sequence[Shape]) -> list[Shape]:
        if len(inputs) < 3:
            raise ValueError("needs three bottoms: offsets, scores and priors")
        images, priors = inputs[0][0], inputs[2][-1] // 4
        for shape, each in zip(inputs, (4 * self._box_sets, self._classes), strict=False):
            if math.prod(shape) != images * priors * each:
                raise ValueError(f"{shape} is not {each} values for each of {priors} priors")
        return [(1, 1, images * self._limits(priors)[1], 7)]

    def forward(self, inputs: Sequence[Floats]) -> list[Floats]:
        priors = inputs[2].reshape(-1, inputs[2].shape[-1] // 4, 4)
        images, count = len(inputs[0]), priors.shape[1]
        offsets = inputs[0].reshape(images, count, self._box_sets, 4)
        scores = inputs[1].reshape(images, count, self._classes)
        in_pixels = self._coder.pixel and len(inputs) > 3
        bounds = [side - 1 for side in inputs[3].shape[2:]] if in_pixels else [1, 1]
        rows = np.zeros((images * self._limits(count)[1], 7), np.float32)
        end = 0
        for image in range(images if len(self._labels) else 0):
            labels, best, boxes = self._detect(offsets[image], scores[image], priors, bounds)
            own = rows[end : end + len(labels)]
            own[:, 0], own[:, 1], own[:, 2], own[:, 3:] = image, labels, best, boxes
            end += len(labels)
        return [rows[None, None]]

    def _detect(
        self, offsets: Floats, scores: Floats, priors: Floats, bounds: Sequence[int]
    ) -> tuple[Places, Floats, Floats]:
        """Returns one image's classes, scores and boxes after NMS, the highest score first."""
        per_class, per_image = self._limits(len(scores))
        by_class = [_best(scores[:, label], self._least_score, per_class) for label in self._labels]
        places, labels = np.concatenate(by_class), self._labels.repeat(list(map(len, by_class)))
        moves = offsets[places, labels % self._box_sets]
        if self._has_variances:
            moves *= priors[1][places]
        boxes = self._coder.decode(priors[0][places], moves)
        if self._clips:
            _clip(boxes, *bounds)
        survivors, first = [], 0
        for count in filter(None, map(len, by_class)):
            own = boxes[first : first + count]
            left = _native.suppress(own, self._most_overlap, self._coder.pixel, per_image)
            survivors += [first + place for place in left]
            first += count
        kept, best = np.array(survivors, np.intp), scores[places, labels]
        kept = kept[_best(best[kept], -math.inf, per_image)]
        return labels[kept], best[kept], boxes[kept]


class Proposal:
    """Faster R-CNN's regions, and their scores. Both tops are padded to post_nms_topn rows with
    zeros, and min_size is ignored."""

    def __init__(self, node: Node) -> None:
        params = node.params
        base, self._stride = params.get("base_size", 16), params.get("feat_stride", 16)
        self._offsets = np.full((1, 2), base / self._stride / 2, np.float32)
        self._sizes = []
        for ratio in params.all("ratio"):
            width = math.floor(base / math.sqrt(ratio) + 0.5)
            height = math.floor(width * ratio + 0.5)
            self._sizes += [(width * scale, height * scale) for scale in params.all("scale")]
        self._before, self._after = (
            params.get("pre_nms_topn", 6000),
            params.get("post_nms_topn", 300),
        )
        self._most_overlap = params.get("nms_thresh", 0.7)

    def getMemoryShapes(self, inputs: Sequence[Shape]) -> list[Shape]:
        anchors, cells = len(self._sizes), inputs[0][2:]
        wanted = [(1, 2 * anchors, *cells), (1, 4 * anchors, *cells)]
        if len(inputs) != 3 or list(inputs[:2]) != wanted:
            raise ValueError(f"needs bottoms of {wanted} and the image's size, not {inputs}")
        return [(self._after, 5), (self._after, 1)]

    def forward(self, inputs: Sequence[Floats]) -> list[Floats]:
        scores = inputs[0][0, len(self._sizes) :].transpose(1, 2, 0).ravel()
        offsets = inputs[1][0].transpose(1, 2, 0).reshape(-1, 4)
        anchors = _grid(inputs[0].shape[:1:-1], [self._stride] * 2, self._offsets, self._sizes)
        anchors[:, 2:] -= 1
        places = _best(scores, 0, self._before)
        boxes = _Coder(is_centred=True, pixel=1).decode(anchors[places], offsets[places])
        _clip(boxes, *(int(side) - 1 for side in inputs[2].ravel()[:2]))
        kept = _native.suppress(boxes, self._most_overlap, 1, self._after)
        regions, best = (np.zeros((self._after, width), np.float32) for width in (5, 1))
        regions[: len(kept), 1:], best[: len(kept), 0] = boxes[kept], scores[places[kept]]
        return [regions, best]
