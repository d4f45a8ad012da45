"""What classify.py, detect.py and draw_net.py share."""

import argparse
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import caffe
from caffe.io import Array

# The means of blue, green and red over the training images of ILSVRC 2012.
IMAGENET_MEAN = np.array([104.00698793, 116.66876762, 122.67891434])


def run(main: Callable[[], None]) -> None:
    """Calls main. A mistake in the input ends the script with its message and exit status 1."""
    try:
        main()
    except (ImportError, IndexError, OSError, RuntimeError, ValueError) as error:
        sys.exit(str(error))


def integers(text: str) -> list[int]:
    return [int(word) for word in text.split(",")] if text else []


def _in_caffe_root(path: str) -> str:
    return os.path.join(os.environ.get("CAFFE_ROOT", ""), path)


def add_net_flags(parser: argparse.ArgumentParser) -> None:
    """Adds the shared flags. Default paths are under $CAFFE_ROOT, or else the working directory."""
    caffenet = _in_caffe_root("models/bvlc_reference_caffenet")
    add = parser.add_argument
    add("--model_def", default=f"{caffenet}/deploy.prototxt", help="the net's deploy prototxt")
    add(
        "--pretrained_model",
        default=f"{caffenet}/bvlc_reference_caffenet.caffemodel",
        help="its weights",
    )
    add("--gpu", action="store_true", help="runs on the GPU")
    add("--channel_swap", type=integers, default="2,1,0", help="the order of R, G and B, or ''")
    add("--raw_scale", type=float, default=255.0, help="multiplies the pixels, which are 0 to 1")
    add("--mean_file", help="a .npy to subtract then, or ''. Without this flag, ImageNet's mean.")
    add("--input_scale", type=float, help="multiplies what is left")


def load_array(path: str) -> Array:
    with open(path, "rb") as file:
        try:
            array: Array = np.lib.format.read_array(file)
        except ValueError as error:
            raise ValueError(f"{path}: is not a .npy file of numbers: {error}") from None
    return array


def _mean(path: str | None) -> Array | None:
    if path is None:
        path = _in_caffe_root("python/caffe/imagenet/ilsvrc_2012_mean.npy")
        if not Path(path).exists():
            print(f"There is no {path}, so the mean of each of its channels is used.")
            return IMAGENET_MEAN
    return load_array(path) if path else None


def apply_net_flags(flags: argparse.Namespace) -> dict[str, Any]:
    """Sets the mode, and returns the arguments that Classifier and Detector have in common."""
    (caffe.set_mode_gpu if flags.gpu else caffe.set_mode_cpu)()
    print("GPU mode" if flags.gpu else "CPU mode")
    return {
        "model_file": flags.model_def,
        "pretrained_file": flags.pretrained_model,
        "mean": _mean(flags.mean_file),
        "input_scale": flags.input_scale,
        "raw_scale": flags.raw_scale,
        "channel_swap": flags.channel_swap or None,
    }
