#!/usr/bin/env python3
"""Lists the zoo's nets, and fetches the weights of those that have a public source."""

import argparse
import json
import sys
from pathlib import Path

from generate import ZOO
from recipes import RECIPES

SOURCES = json.loads(Path(__file__).resolve().with_name("sources.json").read_bytes())
FETCH = """Downloads a net's ImageNet weights from Hugging Face, converts them to a .caffemodel, and
checks that crema then gives the source's logits."""


def list_nets() -> None:
    for build in ZOO:
        name, weights = build.__name__, "no weights and no recipe"
        if source := SOURCES.get(name):
            weights = f"zoo.py fetch {name}: {source['repository']}, under {source['license']}"
        elif build in RECIPES:
            weights = f"scripts/recipe {name}"
        elif name == "resnet18_finetune":
            weights = "starts from those of resnet18"
        print(f"{name:22}{weights}")


def add_fetch_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("net", choices=SOURCES)
    parser.add_argument("--output", type=Path, help="by default NET.caffemodel")
    parser.add_argument("--labels", type=Path, help="also writes the classes' names there")


def fetch(arguments: argparse.Namespace, must_check: bool = True) -> None:
    try:
        import timm_weights  # Only fetching needs its packages.
    except ImportError as error:
        sys.exit(f"{error}. Run: pip install huggingface_hub numpy safetensors")
    crema = timm_weights.find_crema()
    if not crema:
        complaint = "Checking the weights needs crema: put it on the PATH, or name it in $CREMA."
        if must_check:
            sys.exit(complaint)
        print(complaint, "They are written unchecked.", file=sys.stderr)
    try:
        output = arguments.output or Path(f"{arguments.net}.caffemodel")
        timm_weights.write_weights(arguments.net, output, crema)
        if arguments.labels:
            timm_weights.write_labels(arguments.labels)
    except (timm_weights.FetchError, OSError) as error:
        sys.exit(str(error))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("list", help="says where each net's weights come from")
    add_fetch_arguments(commands.add_parser("fetch", help=FETCH, description=FETCH))
    arguments = parser.parse_args()
    if arguments.command == "list":
        list_nets()
    else:
        fetch(arguments)


if __name__ == "__main__":
    main()
