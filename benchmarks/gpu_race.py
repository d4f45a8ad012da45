#!/usr/bin/env python3
"""Races crema's training against PyTorch's on one GPU, in bf16. It prints each time as it has it.

Both take full SGD steps on random inputs that are already on the device; crema-lmdb reads, crops
and mirrors raw records instead. PyTorch uses autocast, channels-last, cuDNN's timed choice and its
fused optimizer. Each figure is the median step of several runs, and the host waits only between
runs.
"""

import argparse
import os
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from race_nets import NETS, Graph, prototxt

CONTESTANTS = ["crema", "crema-lmdb", "torch-eager", "torch-compiled"]
RECORDS = 1024


def call(command: list[str], folder: Path) -> str:
    """Returns the command's log, and passes it on as it comes."""
    with subprocess.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as process:
        lines = []
        for line in process.stdout or []:
            lines.append(line)
            if "] Setting up " not in line and "] Top shape: " not in line:
                print(line, end="", flush=True)
    if process.returncode:
        raise SystemExit(f"exit status {process.returncode}: {''.join(lines[-1:])}")
    return "".join(lines)


def write_database(binary: Path, graph: Graph, batch: int, folder: Path) -> None:
    channels, _, side = graph.image
    # ImageNet's crops of 224 are taken from images of 256.
    height, width = (batch, side) if graph.steps else (side * 8 // 7,) * 2
    header = f"P{6 if channels == 3 else 5} {width} {height} 255\n".encode()
    (folder / "image.pnm").write_bytes(header + os.urandom(channels * height * width))
    (folder / "list.txt").write_text("image.pnm 0\n" * RECORDS)
    grey = ["--gray"] if channels == 1 else []
    call([str(binary), "convert_imageset", *grey, "./", "list.txt", "records"], folder)


def time_crema(graph: Graph, args: argparse.Namespace, from_database: bool) -> float:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if from_database:
            write_database(args.binary, graph, args.batch, folder)
        net = prototxt(graph, args.batch, 'type: "uniform"', "records" if from_database else "")
        (folder / "net.prototxt").write_text(net)
        (folder / "solver.prototxt").write_text(
            'net: "net.prototxt" base_lr: 1e-6 momentum: 0.9 weight_decay: 1e-4 lr_policy: "fixed" '
            f"display: {args.steps} max_iter: {args.steps * (args.runs + 1) + 1} "
            "snapshot_after_train: false"
        )
        device = [] if args.cpu else ["--gpu=0", "--precision=bf16"]
        log = call([str(args.binary), "train", "--solver=solver.prototxt", *device], folder)
    rates = re.findall(r"\((\S+) iter/s", log)[-args.runs :]
    return statistics.median(1 / float(rate) for rate in rates)


def time_torch(graph: Graph, args: argparse.Namespace, compiled: bool) -> float:
    import torch

    from race_peer import Model

    torch.backends.cudnn.benchmark = True
    device = "cpu" if args.cpu else "cuda"
    layout = torch.contiguous_format if graph.steps else torch.channels_last
    model = Model(graph).to(device, memory_format=layout)
    inputs = torch.rand(graph.input_shape(args.batch), device=device).to(memory_format=layout)
    labels = torch.zeros(max(graph.steps, 1) * args.batch, dtype=torch.long, device=device)
    optimizer = torch.optim.SGD(
        model.parameters(), lr=1e-6, momentum=0.9, weight_decay=1e-4, fused=True
    )
    forward = torch.compile(model) if compiled else model
    times: list[float] = []
    for _ in range(args.runs + 1):
        start = time.perf_counter()
        for _ in range(args.steps):
            optimizer.zero_grad()
            with torch.autocast(device, torch.bfloat16, enabled=not args.cpu):
                loss = torch.nn.functional.cross_entropy(forward(inputs), labels)
            loss.backward()
            optimizer.step()
        getattr(torch, device).synchronize()
        times.append((time.perf_counter() - start) / args.steps)
    return statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=lambda path: Path(path).resolve())
    parser.add_argument("--nets", default="resnet50", help=f"of {', '.join(NETS)}")
    parser.add_argument("--contestants", default=",".join(CONTESTANTS))
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--steps", type=int, default=20, help="in each run")
    parser.add_argument("--runs", type=int, default=5)
    parser.add_argument("--cpu", action="store_true", help="rehearse in float32, with no GPU")
    args = parser.parse_args()
    for net in args.nets.split(","):
        for name in args.contestants.split(","):
            if net not in NETS or name not in CONTESTANTS:
                parser.error(f"cannot race {name} on {net}")
            race = time_crema if name.startswith("crema") else time_torch
            seconds = race(NETS[net](), args, name in ("crema-lmdb", "torch-compiled"))
            rate = args.batch / seconds
            print(f"{net}, {name}: {1e3 * seconds:.2f} ms, {rate:.0f} samples/s", flush=True)


if __name__ == "__main__":
    main()
