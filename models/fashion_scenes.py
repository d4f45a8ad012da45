#!/usr/bin/env python3
"""Writes a detection data set in VOC's form: Fashion-MNIST's items, on random backgrounds.

With --masks it writes one for segmentation, in which each scene has an image of its pixels'
classes. The test scenes have only items of Fashion-MNIST's test set. It needs NumPy and OpenCV.
"""

import argparse
import gzip
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

CLASSES = [
    "tshirt",
    "trouser",
    "pullover",
    "dress",
    "coat",
    "sandal",
    "shirt",
    "sneaker",
    "bag",
    "boot",
]
MOST_ITEMS = 3
DARKEST = 16  # Only brighter pixels belong to an item.
CORNERS = ("xmin", "ymin", "xmax", "ymax")

Bytes = NDArray[np.uint8]
Box = tuple[int, int, int, int]


def read_items(folder: Path, part: str) -> tuple[Bytes, Bytes]:
    def read(name: str, header: int) -> Bytes:
        return np.frombuffer(gzip.decompress((folder / name).read_bytes()), np.uint8)[header:]

    images = read(f"{part}-images-idx3-ubyte.gz", 16).reshape(-1, 28, 28)
    return images, read(f"{part}-labels-idx1-ubyte.gz", 8)


def are_apart(a: Box, b: Box) -> bool:
    return min(a[2], b[2]) <= max(a[0], b[0]) or min(a[3], b[3]) <= max(a[1], b[1])


def scene(
    images: Bytes, labels: Bytes, side: int, random: np.random.Generator
) -> tuple[Bytes, Bytes, list[tuple[str, Box]]]:
    """Light items of a quarter to 0.55 of the side, on dark clouds of colour with some grain.
    Returns the image, its mask and its objects."""
    clouds = random.uniform(0, 110, (5, 5, 3)).astype(np.float32)
    canvas = cv2.resize(clouds, (side, side), interpolation=cv2.INTER_CUBIC)
    canvas += 6 * random.standard_normal(canvas.shape, np.float32)
    mask = np.zeros((side, side), np.uint8)
    objects: list[tuple[str, Box]] = []
    for index in random.integers(len(images), size=MOST_ITEMS):
        size = int(side * random.uniform(0.25, 0.55))
        item = cv2.resize(images[index], (size, size), interpolation=cv2.INTER_LINEAR)
        x, y, width, height = cv2.boundingRect((item > DARKEST).astype(np.uint8))
        left, top = (int(random.integers(side - extent + 1)) for extent in (width, height))
        box = (left, top, left + width, top + height)
        if not all(are_apart(box, other) for _, other in objects):
            continue
        shade = item[y : y + height, x : x + width, None] / 255
        behind = canvas[top : box[3], left : box[2]]
        behind += np.minimum(1, 6 * shade) * (shade * random.uniform(200, 255, 3) - behind)
        mask[top : box[3], left : box[2]][shade[..., 0] > DARKEST / 255] = labels[index] + 1
        objects.append((CLASSES[labels[index]], box))
    return canvas.clip(0, 255).astype(np.uint8), mask, objects


def annotation(side: int, objects: list[tuple[str, Box]]) -> str:
    lines = ["<annotation>", f"  <size><width>{side}</width><height>{side}</height></size>"]
    for name, box in objects:
        corners = "".join(f"<{tag}>{at}</{tag}>" for tag, at in zip(CORNERS, box, strict=True))
        lines.append(f"  <object><name>{name}</name><bndbox>{corners}</bndbox></object>")
    return "\n".join([*lines, "</annotation>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("data/fashion_scenes"))
    parser.add_argument("--items", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--side", type=int, default=96, help="of a scene, in pixels")
    parser.add_argument("--train", type=int, default=20000, help="how many training scenes")
    parser.add_argument("--test", type=int, default=1000, help="how many test scenes")
    parser.add_argument("--masks", action="store_true", help="writes masks in place of boxes")
    args = parser.parse_args()
    for part, source, count in (("train", "train", args.train), ("test", "t10k", args.test)):
        images, labels = read_items(args.items, source)
        random = np.random.default_rng(len(images))
        (args.folder / part).mkdir(parents=True, exist_ok=True)
        stems = [f"{part}/{index:06}" for index in range(count)]
        for stem in stems:
            image, mask, objects = scene(images, labels, args.side, random)
            (args.folder / f"{stem}.jpg").write_bytes(cv2.imencode(".jpg", image)[1].tobytes())
            if args.masks:
                (args.folder / f"{stem}.png").write_bytes(cv2.imencode(".png", mask)[1].tobytes())
            else:
                (args.folder / f"{stem}.xml").write_text(annotation(args.side, objects))
        kind = "png" if args.masks else "xml"
        (args.folder / f"{part}.txt").write_text("".join(f"{s}.jpg {s}.{kind}\n" for s in stems))
    items = enumerate(["background", *CLASSES])
    (args.folder / "labelmap.prototxt").write_text(
        "".join(f'item {{ name: "{name}" label: {label} }}\n' for label, name in items)
    )


if __name__ == "__main__":
    main()
