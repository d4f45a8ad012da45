#!/usr/bin/env python3
"""Classifies windows of images, and saves a table with each window's corners and scores."""

import argparse
import csv
import importlib.util
import io
import sys
import time
from pathlib import Path
from typing import Any

try:
    import caffe
    import numpy as np
    from caffe import _scripts
except ImportError as error:
    sys.exit(f"detect.py needs crema's `caffe` package, which pip installs: {error}")

CORNERS = ["ymin", "xmin", "ymax", "xmax"]
Detections = list[dict[str, Any]]


def parse_flags() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("input_file", help="a list of images, or a .csv of filename, ymin, xmin, ymax and xmax")
    add("output_file", help="a .csv, or else HDF5, which needs pandas and PyTables")
    _scripts.add_net_flags(parser)
    add(
        "--crop_mode",
        choices=["list", "selective_search"],
        default="selective_search",
        help="whether the windows are those of the .csv, or are searched for",
    )
    add("--context_pad", type=int, default=16, help="how many pixels show a window's surroundings")
    return parser.parse_args()


def read_text(path: str) -> str:
    """A name that is not UTF-8 keeps its bytes."""
    data = Path(path).read_bytes()
    is_wide = data.startswith((b"\xff\xfe", b"\xfe\xff"))
    return data.decode("utf-16" if is_wide else "utf-8-sig", "surrogateescape")


def read_windows(path: str) -> dict[str, list[list[int]]]:
    """Each image's windows, with the images in the order of their first rows."""
    text = read_text(path)
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    rows = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    filled = ([cell.strip() for cell in row] for row in rows if "".join(row).strip())
    windows: dict[str, list[list[int]]] = {}
    try:
        header = [name.lower() for name in next(filled, [])]
        if not {"filename", *CORNERS} <= set(header):
            raise ValueError(f"the header must have the columns filename,{','.join(CORNERS)}")
        for row in filled:
            if len(row) != len(header):
                raise ValueError(f"has {len(row)} values, but the header has {len(header)}")
            cells = dict(zip(header, row, strict=True))
            corners = [float(cells[name]) for name in CORNERS]
            if not all(corner.is_integer() and abs(corner) < 2**31 for corner in corners):
                raise ValueError(f"the corners must be whole numbers of pixels, not {corners}")
            windows.setdefault(cells["filename"], []).append(list(map(int, corners)))
    except (csv.Error, ValueError) as error:
        raise ValueError(f"{path}:{rows.line_num}: {error}") from None
    return windows


def detect(net: caffe.Detector, path: str, crop_mode: str) -> Detections:
    if crop_mode == "list":
        return net.detect_windows(read_windows(path).items())
    if path.lower().endswith(".csv"):
        raise ValueError(f"{path}: a table of windows needs --crop_mode=list")
    return net.detect_selective_search(filter(None, map(str.strip, read_text(path).splitlines())))


def write_csv(path: str, detections: Detections) -> None:
    classes = [f"class{index}" for index in range(detections[0]["prediction"].size)]
    with open(path, "w", encoding="utf-8", errors="surrogateescape", newline="") as file:
        table = csv.writer(file, lineterminator="\n")
        table.writerow(["filename", *CORNERS, *classes])
        table.writerows([d["filename"], *d["window"], *d["prediction"].flat] for d in detections)


def write_hdf5(path: str, detections: Detections) -> None:
    import pandas

    table = pandas.DataFrame(detections).set_index("filename")
    table[CORNERS] = np.array(table.pop("window").tolist())
    table.to_hdf(path, key="df", mode="w")


def main() -> None:
    flags = parse_flags()
    is_csv = flags.output_file.lower().endswith("csv")
    if not is_csv and not all(map(importlib.util.find_spec, ("pandas", "tables"))):
        raise ImportError("HDF5 output needs `pip install pandas tables`; a .csv does not")
    arguments = _scripts.apply_net_flags(flags)
    # A window may be anywhere in its image, so only the mean of each channel makes sense.
    if arguments["mean"] is not None and arguments["mean"].ndim == 3:
        arguments["mean"] = arguments["mean"].mean(axis=(1, 2))
    net = caffe.Detector(context_pad=flags.context_pad, **arguments)

    print("Loading input...")
    start = time.monotonic()
    detections = detect(net, flags.input_file, flags.crop_mode)
    if not detections:
        raise ValueError(f"{flags.input_file}: gives no windows")
    print(f"Processed {len(detections)} windows in {time.monotonic() - start:.3f} s.")

    start = time.monotonic()
    (write_csv if is_csv else write_hdf5)(flags.output_file, detections)
    print(f"Saved to {flags.output_file} in {time.monotonic() - start:.3f} s.")


if __name__ == "__main__":
    _scripts.run(main)
