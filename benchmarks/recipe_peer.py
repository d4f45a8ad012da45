#!/usr/bin/env python3
"""Trains the zoo's fashion_resnet20 in PyTorch, and prints its accuracy against time in the form
of scripts/recipe. Run it with the Python that benchmarks/install-peers installs.

The net, the augmentation and the schedule are read from the zoo's prototxts, and a setting that
is not translated is an error. The seconds include the tests, but not importing PyTorch or loading
the images into memory. One difference remains: PyTorch applies the rate outside the momentum.
"""

import argparse
import gzip
import math
import sys
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from peer_steps import THREADS
from prototext import Message, parse
from prototxt_peer import Model

ROOT = Path(__file__).resolve().parents[1]
SOLVER_FIELDS = """net type max_iter base_lr lr_policy warmup_iter momentum weight_decay random_seed
display average_loss test_interval test_iter test_initialization snapshot_prefix"""


def require_only(message: Message, fields: str) -> Message:
    if others := {name for name, _ in message} - set(fields.split()):
        sys.exit(f"These fields are not translated to PyTorch: {', '.join(sorted(others))}")
    return message


class Images:
    """Fashion-MNIST in memory, as a Data layer would give it."""

    def __init__(self, layer: Message, stem: Path) -> None:
        def read(name: str, header: int) -> Tensor:
            content = gzip.decompress(Path(f"{stem}-{name}-ubyte.gz").read_bytes())
            return torch.tensor(np.frombuffer(content, np.uint8)[header:])

        data = require_only(layer.part("data_param"), "source batch_size shuffle")
        change = require_only(layer.part("transform_param"), "mean_value scale mirror max_shift")
        self.batch_size, self.shuffle = int(data.one("batch_size")), data.one("shuffle") == "true"
        self.mirror, self.shift = change.one("mirror") == "true", int(change.one("max_shift", 0))
        pixels = read("images-idx3", 16).reshape(-1, 28, 28)
        values = (pixels - float(change.one("mean_value", 0))) * float(change.one("scale", 1))
        self.padded = nn.functional.pad(values, [self.shift] * 4)
        self.labels = read("labels-idx1", 8).long()

    def __iter__(self) -> Iterator[tuple[Tensor, Tensor]]:
        """Goes round and round. One gather shifts and mirrors a whole batch."""
        size, waiting = self.batch_size, torch.zeros(0, dtype=torch.long)
        while True:
            while len(waiting) < size:
                epoch = (torch.randperm if self.shuffle else torch.arange)(len(self.labels))
                waiting = torch.cat([waiting, epoch])
            chosen, waiting = waiting[:size], waiting[size:]
            rows, columns = torch.randint(2 * self.shift + 1, (2, size, 1)) + torch.arange(28)
            if self.mirror:
                columns = torch.where(torch.rand(size, 1) < 0.5, columns.flip(1), columns)
            images = self.padded[chosen[:, None, None], rows[:, :, None], columns[:, None, :]]
            yield images[:, None], self.labels[chosen]


def network(layers: list[Message]) -> nn.Module:
    """Its result is the scores. It has the zoo's fillers: msra, and xavier for the last layer."""
    net = parse("""layer { type: "DummyData" top: "data"
                           dummy_data_param { shape { dim: 1 dim: 1 dim: 28 dim: 28 } } }""")
    body = [x for x in layers if x.one("type") not in ("Data", "Accuracy", "SoftmaxWithLoss")]
    body[-1].append(("loss_weight", "1"))  # A Model returns the top that has this.
    model = Model(Message(net + [("layer", layer) for layer in body]))
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight, nonlinearity="relu")
        elif isinstance(module, nn.Linear):
            nn.init.kaiming_uniform_(module.weight, nonlinearity="linear")
            nn.init.zeros_(module.bias)
    return model


def rate(solver: Message, step: int) -> float:
    base, warmup = float(solver.one("base_lr")), int(solver.one("warmup_iter", 0))
    if step < warmup:
        return base * step / warmup
    progress = (step - warmup) / (int(solver.one("max_iter")) - warmup)
    return base * (1 + math.cos(math.pi * progress)) / 2


def accuracy(model: nn.Module, batches: Iterator[tuple[Tensor, Tensor]], count: int) -> float:
    model.eval()
    with torch.inference_mode():
        pairs = (next(batches) for _ in range(count))
        hits = torch.cat([model(images).argmax(1) == labels for images, labels in pairs])
    model.train()
    return float(hits.float().mean())


def train(solver: Message, items: Path, layout: torch.memory_format) -> None:
    layers = parse((ROOT / solver.one("net")).read_text()).all("layer")
    data = {x.part("include").one("phase"): x for x in layers if x.one("type") == "Data"}
    training = iter(Images(data["TRAIN"], items / "train"))
    testing = iter(Images(data["TEST"], items / "t10k"))
    loss_param = require_only(layers[-1].part("loss_param"), "label_smoothing")
    criterion = nn.CrossEntropyLoss(label_smoothing=float(loss_param.one("label_smoothing", 0)))
    model = network(layers).to(memory_format=layout).train()
    optimizer = torch.optim.SGD(
        model.parameters(),
        momentum=float(solver.one("momentum")),
        weight_decay=float(solver.one("weight_decay")),
        nesterov=True,
        fused=True,
    )
    start, losses = time.perf_counter(), []
    for step in range(1, int(solver.one("max_iter")) + 1):
        images, labels = next(training)
        optimizer.param_groups[0]["lr"] = rate(solver, step - 1)
        optimizer.zero_grad()
        loss = criterion(model(images), labels)
        loss.backward()
        optimizer.step()
        losses.append(loss.item())
        if step % int(solver.one("display")) == 0:
            recent = np.mean(losses[-int(solver.one("average_loss", 1)) :])
            print(f"Iteration {step}, loss = {recent:.4f}", file=sys.stderr)
        if step % int(solver.one("test_interval")) == 0:
            score = accuracy(model, testing, int(solver.one("test_iter")))
            seconds = time.perf_counter() - start
            print(f"Iteration {step}, {seconds:.0f} s: accuracy = {score:.4f}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    default = ROOT / "models/fashion_resnet20/solver.prototxt"
    parser.add_argument("solver", type=Path, nargs="?", default=default)
    parser.add_argument("--seed", type=int, help="by default the solver's")
    parser.add_argument("--items", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--nchw", action="store_true", help="in place of channels-last")
    args = parser.parse_args()
    solver = require_only(parse(args.solver.read_text()), SOLVER_FIELDS)
    if (solver.one("type"), solver.one("lr_policy")) != ("Nesterov", "cosine"):
        sys.exit(f"{args.solver}: only Nesterov with the cosine policy is translated to PyTorch")
    torch.set_num_threads(THREADS)
    torch.set_flush_denormal(True)
    torch.manual_seed(int(solver.one("random_seed", 1)) if args.seed is None else args.seed)
    train(solver, args.items, torch.contiguous_format if args.nchw else torch.channels_last)


if __name__ == "__main__":
    main()
