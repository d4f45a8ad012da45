#!/usr/bin/env python3
"""Classifies images, and saves an array with a row of scores for each."""

import argparse
import sys
import time
from pathlib import Path

try:
    import caffe
    import numpy as np
    from caffe import _scripts
except ImportError as error:
    sys.exit(f"classify.py needs crema's `caffe` package, which pip installs: {error}")


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("input_file", help="an image, a folder, or a .npy of (images, height, width, channels)")
    add("output_file", help="the .npy to write")
    _scripts.add_net_flags(parser)
    add("--images_dim", type=_scripts.integers, default="256,256", help="the size before cropping")
    add("--center_only", action="store_true", help="takes one crop, and not the mean over ten")
    add("--ext", default="jpg", help="the extension of the images in a folder")
    return parser.parse_args()


def load_images(path: Path, extension: str, channels: int) -> list[caffe.io.Array]:
    print(f"Loading {'folder' if path.is_dir() else 'file'}: {path}")
    if path.suffix == ".npy":
        array = _scripts.load_array(str(path))
        if array.ndim != 4 or array.shape[3] != channels or array.size == 0:
            raise ValueError(f"{path}: {array.shape} is not (images, height, width, {channels})")
        return list(array)
    files = sorted(path.glob(f"[!.]*.{extension}")) if path.is_dir() else [path]
    if not files:
        raise ValueError(f"{path}: has no .{extension} files; --ext chooses another extension")
    return [caffe.io.load_image(file, color=channels != 1) for file in files]


def main() -> None:
    flags = parse_flags()
    net = caffe.Classifier(image_dims=flags.images_dim or None, **_scripts.apply_net_flags(flags))
    if len(net.image_dims) != 2 or any(net.image_dims < net.crop_dims):
        height, width = net.crop_dims
        raise ValueError(f"--images_dim must be HEIGHT,WIDTH, and at least {height},{width}")
    channels = net.blobs[net.inputs[0]].channels
    images = load_images(Path(flags.input_file).expanduser(), flags.ext, channels)

    print(f"Classifying {len(images)} inputs.")
    start = time.monotonic()
    scores = net.predict(images, oversample=not flags.center_only)
    print(f"Done in {time.monotonic() - start:.2f} s.")
    print(f"Saving results into {flags.output_file}")
    np.save(flags.output_file, scores)


if __name__ == "__main__":
    _scripts.run(main)
