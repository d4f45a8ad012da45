"""Classifying windows of images, as R-CNN does. A window is (ymin, xmin, ymax, xmax)."""

import importlib
import itertools
import os
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import numpy as np

from caffe import io
from caffe.classifier import image_transformer
from caffe.net import Array, Net, Path

Window = Sequence[float] | io.Array


class Detector(Net):
    """A net with one input and one output, which classifies windows of images.

    `context_pad` is the width, in the input's pixels, of a border that shows what lies around the
    window.
    """

    def __init__(
        self,
        model_file: Path,
        pretrained_file: Path,
        mean: Array | None = None,
        input_scale: float | None = None,
        raw_scale: float | None = None,
        channel_swap: Sequence[int] | None = None,
        context_pad: int | None = None,
    ) -> None:
        super().__init__(model_file, pretrained_file, 1)
        self.transformer = image_transformer(self, mean, input_scale, raw_scale, channel_swap)
        self.configure_crop(context_pad)

    def configure_crop(self, context_pad: int | None) -> None:
        """Sets `crop_dims`, and `crop_mean`: the image that preprocessing turns into zeros."""
        name = self.inputs[0]
        _, channels, height, width = self.blobs[name].shape
        if not 0 <= 2 * (context_pad or 0) < min(height, width):
            raise ValueError(f"a context_pad of {context_pad} does not fit {height} by {width}")
        self.context_pad, self.crop_dims = context_pad, np.array([height, width, channels])
        mean = self.transformer.mean.get(name, np.zeros((channels, 1, 1)))
        order = np.argsort(self.transformer.channel_swap.get(name, range(channels)))
        self.crop_mean = mean[order].transpose(1, 2, 0) / self.transformer.raw_scale.get(name, 1)

    def crop(self, im: Array, window: Window) -> Array:
        """Returns the window's pixels. With `context_pad`, it adds their surroundings and resizes
        the result to the net's input."""
        first, last = np.reshape(window, (2, 2))
        if not self.context_pad:
            return _part(im, first, last, window)

        # Enlarge the window about its centre, so that the original fills all but the border.
        size = self.crop_dims[:2]
        half = (last - first + 1) / 2
        reach = half * (size / (size - 2 * self.context_pad))
        first, last = np.rint(first + half - reach), np.rint(first + half + reach)
        zoom = size / (last - first + 1)

        # What lies outside the image stays at the mean.
        inner_first, inner_last = np.clip([first, last], 0, im.shape[:2])
        part = _part(im, inner_first, inner_last, window)
        begin = np.rint((inner_first - first) * zoom).astype(int)
        end = np.minimum(begin + np.rint((inner_last - inner_first + 1) * zoom).astype(int), size)
        crop = np.full(self.crop_dims, self.crop_mean, np.float32)
        if all(end > begin):
            crop[begin[0] : end[0], begin[1] : end[1]] = io.resize_image(part, end - begin)
        return crop

    def _inputs_for(self, filename: Path, windows: Iterable[Window]) -> Iterator[Array]:
        image = io.load_image(filename, color=self.crop_dims[2] != 1)
        for window in windows:
            try:
                crop = self.crop(image, window)
            except ValueError as error:
                raise ValueError(f"{filename}: {error}") from None
            yield self.transformer.preprocess(self.inputs[0], crop)

    def detect_windows(
        self, images_windows: Iterable[tuple[Path, Iterable[Window]]]
    ) -> list[dict[str, Any]]:
        """Returns a dict of "window", "prediction" and "filename" for each window of each file."""
        listed = [(filename, list(windows)) for filename, windows in images_windows]
        inputs = itertools.chain.from_iterable(itertools.starmap(self._inputs_for, listed))
        name = self.inputs[0]
        predictions: list[Array] = []
        # An image has thousands of windows, so only one batch of them is cut out at a time.
        while batch := list(itertools.islice(inputs, self.blobs[name].num)):
            predictions.extend(self.forward_all(None, **{name: np.array(batch)})[self.outputs[0]])
        places = ((filename, window) for filename, windows in listed for window in windows)
        return [
            {"window": window, "prediction": prediction, "filename": filename}
            for (filename, window), prediction in zip(places, predictions, strict=True)
        ]

    def detect_selective_search(self, image_fnames: Iterable[Path]) -> list[dict[str, Any]]:
        """Runs detect_windows on the proposals of the module selective_search_ijcv_with_python."""
        search = importlib.import_module("selective_search_ijcv_with_python")
        # The module runs MATLAB in another folder, so the paths must be absolute.
        paths = [os.path.abspath(name) for name in image_fnames]
        windows = search.get_windows(paths, cmd="selective_search_rcnn")
        return self.detect_windows(zip(paths, windows, strict=True))


def _part(image: Array, first: io.Array, last: io.Array, window: Window) -> Array:
    (top, left), (bottom, right) = np.maximum([first, last], 0).astype(int)
    part = image[top:bottom, left:right]
    if part.size == 0:
        height, width = image.shape[:2]
        corners = np.asarray(window).tolist()
        raise ValueError(f"the window {corners} has none of the {height} by {width} pixels")
    return part
