#!/usr/bin/env python3
"""Races a binary against its peers on deploy prototxts, by default the zoo's: the CPU, all cores.

Each deploy net gets random weights, loses its SSD box decoding, and ends in the mean of each
output. Every contestant runs that same graph. Contestants alternate, and each keeps its best
round's median step. A ratio above 1 means that the binary beats the fastest peer.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from prototext import Message, parse
from race import PEERS, STEP_LINE, median_step

HERE = Path(__file__).resolve().parent
RIVALS = {
    "train": "torch,torch-nhwc",
    "infer": "onnxruntime,openvino",
    "int8": "onnxruntime-int8,openvino-int8",
}
STEPS = {"train": 6, "infer": 40, "int8": 40}
FILLED = ("convolution_param", "inner_product_param", "embed_param", "recurrent_param")


class Failure(Exception):
    pass


def run(folder: Path, *command: str | Path) -> str:
    done = subprocess.run(
        command, cwd=folder, capture_output=True, text=True, errors="replace", check=False
    )
    if done.returncode:
        raise Failure(f"{Path(command[0]).name} {command[1]}: {done.stderr.strip()[-300:]}")
    return done.stderr + done.stdout


def prepared(deploy: str, shape: list[int], filler: str) -> str:
    """The net over made-up data, with every weight learned and a loss on every output."""
    layers: list[Message] = []
    unread: dict[str, None] = {}
    gone: set[str] = set()
    dims = " ".join(f"dim: {size}" for size in shape)
    for layer in parse(deploy).all("layer"):
        bottoms, tops = layer.all("bottom"), layer.all("top")
        if layer.one("type") == "Input":
            for top in tops:
                made = f"dummy_data_param {{ shape {{ {dims} }} data_filler {{ {filler} }} }}"
                layers.append(parse(f'name: "{top}" type: "DummyData" top: "{top}" {made}'))
            continue
        if layer.one("type") in ("PriorBox", "DetectionOutput") or gone.intersection(bottoms):
            gone.update(tops)
            continue
        layer.drop("param", "loss_weight", "include", "phase")
        layer.part("batch_norm_param").drop("use_global_stats")
        for settings in (part for field in FILLED for part in layer.all(field)):
            settings.drop("weight_filler", "bias_filler", "engine")
            settings += parse('weight_filler { type: "xavier" }')
        unread = {name: None for name in unread if name not in bottoms} | dict.fromkeys(tops)
        layers.append(layer)
    for index, name in enumerate(unread):
        top = f"loss{index or ''}"
        mean = 'type: "Reduction" loss_weight: 1 reduction_param { operation: MEAN }'
        layers.append(parse(f'name: "mean_{top}" bottom: "{name}" top: "{top}" {mean}'))
    return "".join(f"layer {{ {layer} }}\n" for layer in layers)


def train(binary: str, folder: Path, steps: int, snapshot: bool) -> str:
    (folder / "solver.prototxt").write_text(
        f'net: "net.prototxt" base_lr: 1e-9 momentum: 0.9 weight_decay: 1e-4 '
        f'lr_policy: "fixed" display: 1 max_iter: {steps} solver_mode: CPU '
        f'snapshot_prefix: "net" snapshot_after_train: {str(snapshot).lower()}'
    )
    return run(folder, binary, "train", "--solver=solver.prototxt")


def time_binary(binary: str, job: str, folder: Path) -> float:
    steps = STEPS[job]
    if job == "train":
        log = train(binary, folder, steps, snapshot=False)
    else:
        flags = ["--precision=int8", "--calibration=net.calibration"] if job == "int8" else []
        log = run(
            folder,
            binary,
            "test",
            "--model=net.prototxt",
            "--weights=net_iter_1.caffemodel",
            f"--iterations={steps}",
            *flags,
        )
    return median_step(log, STEP_LINE["train" if job == "train" else "infer"], steps)


def race(args: argparse.Namespace, net: dict[str, Any], folder: Path) -> float:
    run(
        folder,
        args.binary,
        "upgrade_net_proto_text",
        (args.list.parent / net["file"]).resolve(),
        "deploy.prototxt",
    )
    deploy, filler = (folder / "deploy.prototxt").read_text(), net.get("filler", 'type: "uniform"')
    (folder / "net.prototxt").write_text(prepared(deploy, net["train"], filler))
    if args.job != "train":
        train(args.binary, folder, 1, snapshot=True)  # gives BatchNorm real statistics
        if args.job == "int8":
            run(
                folder,
                args.binary,
                "calibrate",
                "--model=net.prototxt",
                "--weights=net_iter_1.caffemodel",
                "--iterations=1",
                "--output=net.calibration",
            )
        (folder / "net.prototxt").write_text(
            prepared(deploy, net["infer"], net.get("filler", "value: 0.5"))
        )
    peers = (args.peers or RIVALS[args.job]).split(",")
    times: dict[str, list[float]] = {name: [] for name in ["binary", *peers]}
    for _ in range(args.rounds):
        times["binary"].append(time_binary(args.binary, args.job, folder))
        for peer in peers:
            try:
                output = run(
                    folder,
                    PEERS / "modern/bin/python",
                    HERE / "prototxt_peer.py",
                    peer,
                    "net.prototxt",
                    str(STEPS[args.job]),
                )
                times[peer].append(float(output.split()[-1]))
            except Failure:  # OpenVINO crashes on some nets in int8.
                print(f"{args.job} {net['name']:<14} {peer} did not run", flush=True)
    best = {name: min(each) for name, each in times.items() if each}
    if len(best) == 1:
        raise Failure("no peer ran")
    ratio = min(seconds for name, seconds in best.items() if name != "binary") / best["binary"]
    print(
        f"{args.job} {net['name']:<14} ratio {ratio:5.2f}  "
        + "  ".join(f"{name} {each * 1e3:.2f} ms" for name, each in best.items()),
        flush=True,
    )
    return ratio


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("job", choices=RIVALS)
    parser.add_argument(
        "--list",
        type=Path,
        default=HERE / "zoo_nets.jsonl",
        help="a net to a line; files are relative to it",
    )
    parser.add_argument("--nets", help="comma-separated names; default: all")
    parser.add_argument("--peers", help=f"comma-separated; by default {RIVALS}")
    parser.add_argument("--rounds", type=int, default=2)
    parser.add_argument(
        "--mean", type=float, default=0, help="fail if the geometric mean ratio is lower"
    )
    parser.add_argument("--each", type=float, default=0, help="fail if any one ratio is lower")
    args = parser.parse_args()
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    nets = [json.loads(line) for line in args.list.read_text().splitlines()]
    nets = [
        net
        for net in nets
        if args.job not in net.get("skip", "")
        and (not args.nets or net["name"] in args.nets.split(","))
    ]
    ratios = []
    for net in nets:
        with tempfile.TemporaryDirectory() as scratch:
            try:
                ratios.append(race(args, net, Path(scratch)))
            except Failure as failure:
                print(f"{args.job} {net['name']:<14} failed: {failure}", flush=True)
    if len(ratios) < len(nets):
        print(f"{args.job}: {len(nets) - len(ratios)} of {len(nets)} nets did not run")
        return 1
    mean = statistics.geometric_mean(ratios)
    print(f"{args.job}: {mean:.2f}x the fastest peer (geometric mean), {min(ratios):.2f}x at worst")
    return int(mean < args.mean or min(ratios) < args.each)


if __name__ == "__main__":
    sys.exit(main())
