#!/usr/bin/env python3
"""Cuts a text into parallel streams of characters, as the HDF5 files of the zoo's kjv_lstm.

The end of the text is held out for testing. A character outside ASCII becomes a question mark.
It needs NumPy and h5py.
"""

import argparse
import codecs
import sys
import unicodedata
from pathlib import Path

import h5py
import numpy as np

from recipes import STEPS, STREAMS, TEST_BATCHES

# The last character is only a label.
TEST_CHARACTERS = STREAMS * STEPS * TEST_BATCHES + 1


def read_ascii(path: Path) -> bytes:
    content = path.read_bytes()
    is_wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = content.decode("utf-16" if is_wide else "utf-8-sig", errors="replace")
    if "\0" in text:
        sys.exit(f"{path}: is not a text in UTF-8, or in UTF-16 with a byte-order mark")
    text = unicodedata.normalize("NFKC", text).replace("\r\n", "\n").replace("\r", "\n")
    if lost := len(text) - len(text.encode("ascii", errors="ignore")):
        print(f"{path}: {lost:,} characters outside ASCII become question marks", file=sys.stderr)
    return text.encode("ascii", errors="replace")


def write_streams(text: bytes, folder: Path, part: str) -> None:
    """A row is one step of every stream, and a label is the character that comes next."""
    codes = np.frombuffer(text, np.uint8)
    rows = (len(codes) - 1) // STREAMS
    cont = np.ones((rows, STREAMS), np.uint8)
    cont[0] = 0
    with h5py.File(folder / f"{part}.h5", "w") as file:
        file["cont"] = cont
        for name, start in (("data", 0), ("label", 1)):
            file[name] = codes[start : start + rows * STREAMS].reshape(STREAMS, rows).T
    (folder / f"{part}.txt").write_text(f"{part}.h5\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("text", type=Path)
    parser.add_argument("folder", type=Path, nargs="?", default=Path("data/kjv_lstm"))
    args = parser.parse_args()
    try:
        text, least = read_ascii(args.text), 2 * TEST_CHARACTERS
        if len(text) < least:
            sys.exit(f"{args.text}: has {len(text):,} characters, but needs at least {least:,}")
        args.folder.mkdir(parents=True, exist_ok=True)
        write_streams(text[:-TEST_CHARACTERS], args.folder, "train")
        write_streams(text[-TEST_CHARACTERS:], args.folder, "test")
    except OSError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
