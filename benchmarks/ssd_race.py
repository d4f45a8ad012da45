#!/usr/bin/env python3
"""Times an SSD's training step on the CPU: from its records, from made-up data, and in PyTorch.

The contestants alternate, and each keeps its best round. The binary's rounds are means, since the
work of reading ahead is spread unevenly over the steps. PyTorch reads no records.
"""

import argparse
import re
import tempfile
from datetime import datetime
from pathlib import Path

from prototext import Message, parse
from prototxt_race import run, train
from race import PEERS, STEP_LINE

HERE = Path(__file__).resolve().parent
WARM_UP = 3  # Steps, in which the first batches are read ahead.


def nets(text: str, database: Path) -> tuple[str, str]:
    """The TRAIN phase on that database, and the same on made-up images with an object in each."""
    layers = parse(text).all("layer")
    data, *rest = (each for each in layers if each.part("include").one("phase") != "TEST")
    reading, size = data.part("data_param"), data.part("transform_param").part("resize_param")
    reading.drop("source")
    reading.append(("source", f'"{database}"'))
    batch = int(reading.one("batch_size"))
    dims = " ".join(f"dim: {n}" for n in (batch, 3, size.one("height"), size.one("width")))
    made = f'dummy_data_param {{ shape {{ {dims} }} data_filler {{ type: "uniform" }} }}'
    images = parse(f'name: "data" type: "DummyData" top: "data" {made}')

    # A constant top for each value of the labels, and a layer that joins them.
    values = [v for image in range(batch) for v in (image, 1, 0, 0.2, 0.3, 0.7, 0.8, 0)]
    fillers = " ".join(f"data_filler {{ value: {value} }}" for value in values)
    tops = " ".join(f'top: "label{index}"' for index in range(len(values)))
    labels = [
        f'name: "values" type: "DummyData" {tops} '
        f"dummy_data_param {{ shape {{ dim: 1 }} {fillers} }}",
        f'name: "joined" type: "Concat" {tops.replace("top", "bottom")} top: "joined" '
        "concat_param { axis: 0 }",
        'name: "label" type: "Reshape" bottom: "joined" top: "label" '
        "reshape_param { shape { dim: 1 dim: 1 dim: -1 dim: 8 } }",
    ]

    def written(*first: Message | str) -> str:
        return "".join(f"layer {{ {layer} }}\n" for layer in (*first, *rest))

    return written(data), written(images, *labels)


def mean_step(log: str) -> float:
    lines = [line for line in log.splitlines() if re.search(STEP_LINE["train"], line)][WARM_UP:-1]
    first, last = (datetime.strptime(lines[i].split()[1], "%H:%M:%S.%f") for i in (0, -1))
    return (last - first).total_seconds() % 86400 / (len(lines) - 1)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=lambda path: Path(path).resolve())
    parser.add_argument("net", type=Path, help="a training prototxt that begins with AnnotatedData")
    parser.add_argument("database", type=lambda path: Path(path).resolve())
    parser.add_argument("--steps", type=int, default=16)
    parser.add_argument("--rounds", type=int, default=2)
    args = parser.parse_args()
    records, made_up = nets(args.net.read_text(), args.database)
    times: dict[str, list[float]] = {"records": [], "made-up": [], "torch": [], "torch-nhwc": []}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for _ in range(args.rounds):
            for contestant, net in (("records", records), ("made-up", made_up)):
                (folder / "net.prototxt").write_text(net)
                log = train(str(args.binary), folder, args.steps, snapshot=False)
                times[contestant].append(mean_step(log))
            for peer in ("torch", "torch-nhwc"):
                script = (PEERS / "modern/bin/python", "-B", HERE / "ssd_peer.py")
                output = run(folder, *script, peer, "net.prototxt", str(args.steps))
                times[peer].append(float(output.split()[-1]))
    best = {contestant: min(rounds) for contestant, rounds in times.items()}
    for contestant, seconds in best.items():
        print(f"{contestant:12}{1000 * seconds:10.1f} ms")
    print(f"records / made-up: {best['records'] / best['made-up']:.2f}")
    print(f"PyTorch / records: {min(best['torch'], best['torch-nhwc']) / best['records']:.2f}")


if __name__ == "__main__":
    main()
