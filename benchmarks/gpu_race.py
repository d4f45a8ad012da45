#!/usr/bin/env python3
"""Races crema's training against PyTorch's on one GPU, in bf16, and prints the results as JSON.

Both take full SGD steps on random images that are already on the device. PyTorch uses autocast,
channels-last, cuDNN's timed choice and its fused optimizer, both eager and compiled. Each figure
is the median step time of several runs of steps, with the host waiting only between runs.
"""

import argparse
import json
import re
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from race_nets import NETS, prototxt

STEPS_PER_RUN = 20
RUNS = 5


def time_crema(binary: Path, net: str, batch: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "net.prototxt").write_text(prototxt(NETS[net](), batch, 'type: "uniform"'))
        Path(folder, "solver.prototxt").write_text(
            'net: "net.prototxt" base_lr: 1e-6 momentum: 0.9 weight_decay: 1e-4 lr_policy: "fixed" '
            f"display: {STEPS_PER_RUN} max_iter: {STEPS_PER_RUN * (RUNS + 1) + 1} "
            "snapshot_after_train: false"
        )
        command = [str(binary), "train", "--solver=solver.prototxt", "--gpu=0", "--precision=bf16"]
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(done.stderr[-600:])
    rates = re.findall(r"\((\S+) iter/s", done.stderr)[-RUNS:]
    return statistics.median(1 / float(rate) for rate in rates)


def time_torch(net: str, batch: int, compiled: bool) -> float:
    import torch

    from race_peer import Model

    torch.backends.cudnn.benchmark = True
    graph = NETS[net]()
    model = Model(graph).cuda().to(memory_format=torch.channels_last)
    images = torch.rand(batch, *graph.image).cuda().contiguous(memory_format=torch.channels_last)
    labels = torch.zeros(batch, dtype=torch.long).cuda()
    optimizer = torch.optim.SGD(
        model.parameters(), lr=1e-6, momentum=0.9, weight_decay=1e-4, fused=True
    )
    forward = torch.compile(model) if compiled else model
    times = []
    for _ in range(RUNS + 1):
        start = time.perf_counter()
        for _ in range(STEPS_PER_RUN):
            optimizer.zero_grad()
            with torch.autocast("cuda", torch.bfloat16):
                loss = torch.nn.functional.cross_entropy(forward(images), labels)
            loss.backward()
            optimizer.step()
        torch.cuda.synchronize()
        times.append((time.perf_counter() - start) / STEPS_PER_RUN)
    return statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=lambda path: Path(path).resolve())
    parser.add_argument("--net", choices=NETS, default="resnet50")
    parser.add_argument("--batch", type=int, default=256)
    parser.add_argument("--peers", default="eager,compiled", help="PyTorch's modes, or nothing")
    args = parser.parse_args()
    seconds = {"crema": time_crema(args.binary, args.net, args.batch)}
    for mode in filter(None, args.peers.split(",")):
        seconds[f"PyTorch {mode}"] = time_torch(args.net, args.batch, mode == "compiled")
    print(json.dumps({name: round(1e3 * each, 3) for name, each in seconds.items()}))


if __name__ == "__main__":
    main()
