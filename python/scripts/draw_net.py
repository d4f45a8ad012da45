#!/usr/bin/env python3
"""Draws a net's layers and blobs, with Graphviz."""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

try:
    import caffe.draw
    from caffe import _scripts
    from caffe.proto import caffe_pb2
    from google.protobuf import text_format
except ImportError as error:
    sys.exit(f"draw_net.py needs crema's `caffe` package, which pip installs: {error}")

PHASES = {"TRAIN": caffe.TRAIN, "TEST": caffe.TEST, "ALL": None}


def read_net(path: str) -> Any:
    """Reads a net by way of the crema command, which knows legacy syntax and locates mistakes."""
    with tempfile.TemporaryDirectory() as folder:
        upgraded = Path(folder, "net.prototxt")
        command = [sys.executable, "-m", "crema", "upgrade_net_proto_text", path, str(upgraded)]
        done = subprocess.run(command, capture_output=True, errors="replace", check=False)
        if done.returncode != 0:
            raise ValueError(done.stderr.strip())
        return text_format.Parse(upgraded.read_bytes(), caffe_pb2.NetParameter())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("input_net_proto_file", help="the net's prototxt")
    add("output_image_file", help="the picture to write, in the format that its extension names")
    add("--rankdir", default="LR", help="the way that the graph runs: TB, BT, LR or RL")
    add("--phase", choices=PHASES, default="ALL", help="whose layers to draw")
    add("--display_lrm", action="store_true", help="shows each layer's lr_mult")
    flags = parser.parse_args()

    net = read_net(flags.input_net_proto_file)
    if not net.layer:
        raise ValueError(f"{flags.input_net_proto_file}: has no layers")
    print(f"Drawing net to {flags.output_image_file}")
    caffe.draw.draw_net_to_file(
        net, flags.output_image_file, flags.rankdir, PHASES[flags.phase], flags.display_lrm
    )


if __name__ == "__main__":
    _scripts.run(main)
