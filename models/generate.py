#!/usr/bin/env python3
"""Writes the zoo: a folder for each net, with its training, deploy and solver files."""

import argparse
from pathlib import Path

from nets import NETS
from recipes import RECIPES, resnet18_finetune

ZOO = [*NETS, *RECIPES, resnet18_finetune]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, nargs="?", default=Path(__file__).parent)
    folder = parser.parse_args().folder
    for build in ZOO:
        net = build()
        (folder / net.name).mkdir(parents=True, exist_ok=True)
        for stem, text in net.files().items():
            (folder / net.name / f"{stem}.prototxt").write_text(text, encoding="utf-8")


if __name__ == "__main__":
    main()
