"""Trains an SSD's prepared prototxt in PyTorch, and prints the median seconds per step.

The images are made up, and it reads no records. Its loss is SSD's usual one, a whole batch at once.
"""

import argparse
import itertools
import math
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from peer_steps import THREADS, median_seconds
from prototext import Message, parse
from prototxt_peer import Model, training

OBJECTS = 2  # In each image.


def priors_of(layer: Message, map_shape: torch.Size, side: int) -> list[list[float]]:
    """Centres and sizes, as fractions of the image."""
    p = layer.part("prior_box_param")
    least = float(p.one("min_size")) / side
    sizes = [(least, least)]
    sizes += [(math.sqrt(least * float(most) / side),) * 2 for most in p.all("max_size")]
    for stretch in (math.sqrt(float(ratio)) for ratio in p.all("aspect_ratio")):
        sizes += [(least * stretch, least / stretch), (least / stretch, least * stretch)]
    rows, columns = map_shape[2:]
    cells = itertools.product(range(rows), range(columns), sizes)
    return [[(x + 0.5) / columns, (y + 0.5) / rows, *size] for y, x, size in cells]


def overlaps(objects: Tensor, priors: Tensor) -> Tensor:
    """(images, objects, priors)"""
    a, b = objects[:, :, None], priors
    low = torch.maximum(a[..., :2] - a[..., 2:] / 2, b[:, :2] - b[:, 2:] / 2)
    high = torch.minimum(a[..., :2] + a[..., 2:] / 2, b[:, :2] + b[:, 2:] / 2)
    shared = (high - low).clamp(min=0).prod(-1)
    return shared / (a[..., 2:].prod(-1) + b[:, 2:].prod(-1) - shared)


class Ssd(Model):
    def __init__(self, net: Message) -> None:
        layers, kept, gone = net.all("layer"), Message(), {"label", "label0"}
        for layer in layers:
            reads = gone.intersection(layer.all("bottom") + layer.all("top"))
            if layer.one("type") == "PriorBox" or reads:
                gone.update(layer.all("top"))
            else:
                kept.append(("layer", layer))
        super().__init__(kept)
        values = dict(self.inputs)
        with torch.no_grad():
            for index in range(len(self.steps)):
                self.apply_step(index, values)
        images, _, side, _ = values["data"].shape
        rows = [
            priors_of(layer, values[layer.all("bottom")[0]].shape, side)
            for layer in layers
            if layer.one("type") == "PriorBox"
        ]
        self.priors = torch.tensor([*itertools.chain(*rows)])
        (loss,) = (layer for layer in layers if layer.one("type") == "MultiBoxLoss")
        self.heads = loss.all("bottom")[:2]
        self.objects = 0.25 + 0.5 * torch.rand(images, OBJECTS, 4)

    def forward(self, *inputs: Tensor) -> Tensor:
        values = dict(zip(self.inputs, inputs, strict=True))
        for index in range(len(self.steps)):
            self.apply_step(index, values)
        images, priors = len(self.objects), self.priors
        loc, conf = (values[name].reshape(images, len(priors), -1) for name in self.heads)

        table = overlaps(self.objects, priors)
        table.scatter_(2, table.argmax(2, keepdim=True), 2)  # Each object's best prior is its own.
        best, which = table.max(1)
        matched = best >= 0.5
        boxes = self.objects.gather(1, which[..., None].expand(-1, -1, 4))
        shifts = (boxes[..., :2] - priors[:, :2]) / priors[:, 2:] / 0.1
        targets = torch.cat([shifts, (boxes[..., 2:] / priors[:, 2:]).log() / 0.2], 2)
        losses = F.cross_entropy(conf.flatten(0, 1), matched.long().ravel(), reduction="none")
        losses = losses.view(images, -1)
        ranks = losses.detach().masked_fill(matched, -1).argsort(descending=True).argsort()
        chosen = matched | (ranks < 3 * matched.sum(1, keepdim=True))
        location = F.smooth_l1_loss(loc[matched], targets[matched], reduction="sum")
        return (location + losses[chosen].sum()) / matched.sum()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("peer", choices=["torch", "torch-nhwc"])
    parser.add_argument("net", type=Path)
    parser.add_argument("steps", type=int)
    args = parser.parse_args()
    torch.set_num_threads(THREADS)
    torch.set_flush_denormal(True)
    step = training(Ssd(parse(args.net.read_text())), args.peer == "torch-nhwc")
    print(median_seconds(step, args.steps))


if __name__ == "__main__":
    main()
