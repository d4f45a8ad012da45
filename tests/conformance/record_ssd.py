"""Records MultiBoxLoss in float64. Run it with a Python that has `torch`.

Nothing here is shared with crema's layer: the matching uses a whole table of overlaps, and the
gradients come from autograd.
"""

import itertools
import zlib
from dataclasses import dataclass, fields

import numpy as np
import torch
from torch.nn import functional as F

import golden
import text


def as_stored(array):
    """In float64, but with the values that the golden file holds."""
    return torch.tensor(np.asarray(array, "f"), dtype=torch.float64)


def write(name, kind, body, inputs, loss, shown=None):
    """`loss` is what is differentiated, with a weight of 2, and `shown` is the top."""
    (2 * loss).backward()
    records = []
    for key, value in inputs.items():
        gradient = torch.zeros_like(value) if value.grad is None else value.grad
        blob = golden.blob(
            value.detach().numpy(), gradient.numpy() if value.requires_grad else None
        )
        records.append(golden.record("input", key, [blob]))
    top = loss if shown is None else shown
    records.append(golden.record("output", "y", [golden.blob(top.detach().numpy())]))
    subject = text.layer(kind, " ".join(inputs), "y", f"loss_weight: 2 {body}", "subject")
    shapes = {key: tuple(value.shape) for key, value in inputs.items()}
    golden.write(f"detection/{name}", text.net(shapes, [subject], "TRAIN", True), records)


def overlaps(a, b):
    low, high = torch.maximum(a[:, None, :2], b[:, :2]), torch.minimum(a[:, None, 2:], b[:, 2:])
    shared = (high - low).clamp(min=0).prod(-1)
    areas = [(each[:, 2:] - each[:, :2]).clamp(min=0).prod(-1) for each in (a, b)]
    return shared / (areas[0][:, None] + areas[1] - shared)


def corners(centres, sizes):
    return torch.cat([centres - sizes / 2, centres + sizes / 2], -1)


@dataclass
class MultiBox:
    """The fields of multibox_loss_param, with their defaults."""

    loc_loss_type: str = "SMOOTH_L1"
    conf_loss_type: str = "SOFTMAX"
    loc_weight: float = 1
    num_classes: int = 0
    share_location: bool = True
    match_type: str = "PER_PREDICTION"
    overlap_threshold: float = 0.5
    use_prior_for_matching: bool = True
    background_label_id: int = 0
    use_difficult_gt: bool = True
    neg_pos_ratio: float = 3
    neg_overlap: float = 0.5
    code_type: str = "CORNER"
    encode_variance_in_target: bool = False
    map_object_to_agnostic: bool = False
    ignore_cross_boundary_bbox: bool = False
    bp_inside: bool = False
    mining_type: str = "MAX_NEGATIVE"
    sample_size: int = 64
    use_prior_for_nms: bool = False

    def text(self):
        given = {f.name: getattr(self, f.name) for f in fields(self)}
        changed = {f.name: given[f.name] for f in fields(self) if given[f.name] != f.default}
        return " ".join(
            f"{key}: {str(v).lower() if isinstance(v, bool) else v}" for key, v in changed.items()
        )

    def encode(self, boxes, priors):
        size = priors[:, 2:] - priors[:, :2]
        if self.code_type != "CENTER_SIZE":
            return (boxes - priors) / (1 if self.code_type == "CORNER" else size.repeat(1, 2))
        shift = (boxes[:, :2] + boxes[:, 2:] - priors[:, :2] - priors[:, 2:]) / 2
        return torch.cat([shift / size, ((boxes[:, 2:] - boxes[:, :2]) / size).log()], 1)

    def decode(self, offsets, priors, variances):
        d = offsets.detach() * (1 if self.encode_variance_in_target else variances)
        size = priors[:, 2:] - priors[:, :2]
        if self.code_type != "CENTER_SIZE":
            return priors + d * (1 if self.code_type == "CORNER" else size.repeat(1, 2))
        return corners((priors[:, :2] + priors[:, 2:]) / 2 + d[:, :2] * size, size * d[:, 2:].exp())

    def match(self, table):
        """Each prior's object, or -1."""
        matched, left = torch.full((len(table),), -1), table.clone()
        while left.max() > 1e-6:
            prior, truth = divmod(int(left.argmax()), table.shape[1])
            matched[prior], left[prior], left[:, truth] = truth, 0, 0
        if self.match_type == "BIPARTITE":
            return matched
        best, which = table.max(1)
        return torch.where((matched < 0) & (best >= self.overlap_threshold), which, matched)

    def image(self, loc, conf, priors, variances, truths, nms):
        """The sums of the location and confidence losses, and the number of matches."""
        count, classes = len(priors), truths[:, 1].long()
        if self.map_object_to_agnostic:
            classes = torch.ones_like(classes)
        usable = ((priors >= 0) & (priors <= 1)).all(1) | (not self.ignore_cross_boundary_bbox)
        labels = torch.full((count,), self.background_label_id)
        loc_losses, matches, best = loc.new_zeros(count), torch.zeros(count), torch.zeros(count)
        by_class = not self.share_location and not self.use_prior_for_matching
        for group in classes.unique() if by_class else [0] * (len(truths) > 0):
            own = (classes == group) | (not by_class)
            boxes = priors
            if not self.use_prior_for_matching:
                boxes = self.decode(loc[:, group], priors, variances)
            table = overlaps(boxes, truths[own, 3:7]) * usable[:, None]
            matched, best = self.match(table), table.max(1).values
            p = (matched >= 0).nonzero()[:, 0]
            labels[p] = classes[own][matched[p]]
            got = loc[p, 0 if self.share_location else labels[p]]
            want = self.encode(truths[own, 3:7][matched[p]], priors[p])
            d = (
                (got - want) / variances[p]
                if self.encode_variance_in_target
                else got - want / variances[p]
            )
            if self.bp_inside:
                d = d * ((boxes[p] >= 0) & (boxes[p] <= 1))
            smooth = F.smooth_l1_loss(d, torch.zeros_like(d), reduction="none")
            each = smooth if self.loc_loss_type == "SMOOTH_L1" else d * d / 2
            loc_losses = loc_losses.index_add(0, p, each.sum(1))
            matches[p] += 1

        if self.conf_loss_type == "SOFTMAX":
            conf_losses = F.cross_entropy(conf, labels, reduction="none")
        else:
            hot = F.one_hot(labels, self.num_classes).double()
            conf_losses = F.binary_cross_entropy_with_logits(conf, hot, reduction="none").sum(1)

        chosen = torch.ones(count, dtype=torch.bool)
        if self.mining_type != "NONE":
            hard = self.mining_type == "HARD_EXAMPLE"
            allowed = (
                usable & (hard | (matches == 0) & (best < self.neg_overlap)) & (len(truths) > 0)
            )
            ranked = (conf_losses + hard * loc_losses).argsort(descending=True, stable=True)
            ranked = ranked[allowed[ranked]]
            if nms:
                boxes = (
                    priors if self.use_prior_for_nms else self.decode(loc[:, 0], priors, variances)
                )
                table, kept = overlaps(boxes, boxes), []
                for prior in ranked[: nms[1]].tolist():
                    kept += [prior] * bool((table[prior, kept] <= nms[0]).all())
                ranked = torch.tensor(kept, dtype=torch.long)
            chosen = (matches > 0) & (not hard)
            chosen[
                ranked[: self.sample_size if hard else int(matches.sum() * self.neg_pos_ratio)]
            ] = True
        return torch.stack(
            [loc_losses[chosen].sum(), conf_losses[chosen].sum(), matches[chosen].sum()]
        )


def multibox(
    name, normalization="VALID", nms=None, propagate=(1, 1), objects=(4, 0, 2), **settings
):
    """`objects` has their number in each image, and `nms` a threshold and top_k."""
    s = MultiBox(**{"num_classes": 4, "code_type": "CENTER_SIZE"} | settings)
    rng = np.random.RandomState(zlib.crc32(name.encode()))
    cells = itertools.product(np.linspace(0.125, 0.875, 4), repeat=2)
    grid = np.array([(x, y, w, h) for x, y in cells for w, h in ((0.24, 0.24), (0.42, 0.36))])
    priors = corners(*torch.tensor(grid + rng.uniform(-0.004, 0.004, grid.shape)).split(2, 1))
    priors = as_stored(np.stack([priors.ravel(), np.tile([0.1, 0.1, 0.2, 0.2], len(grid))])[None])
    classes = [
        c
        for c in range(5 if s.map_object_to_agnostic else s.num_classes)
        if c != s.background_label_id
    ]
    rows = []
    for image, count in enumerate(objects):
        for index in range(count):
            # The first two lie close together, so that they want the same prior.
            centre = rng.uniform(0.2, 0.8, 2) if index != 1 else (rows[-1][3:5] + rows[-1][5:7]) / 2
            box = corners(torch.tensor(centre), torch.tensor(rng.uniform(0.25, 0.45, 2)))
            rows.append(np.r_[image, rng.choice(classes), index, box.numpy(), index == 2])
    labels = as_stored(rows or [[-1] * 8])
    images, width = len(objects), 1 if s.share_location else s.num_classes
    spread = 0.1 if s.encode_variance_in_target else 1
    loc = as_stored(spread * rng.randn(images, len(grid) * width * 4)).requires_grad_()
    conf = as_stored(2 * rng.randn(images, len(grid) * s.num_classes)).requires_grad_()

    used = labels[(labels[:, 7] == 0) | s.use_difficult_gt]
    totals = sum(
        s.image(
            loc[i].view(len(grid), width, 4),
            conf[i].view(len(grid), -1),
            *priors.view(2, -1, 4),
            used[used[:, 0] == i],
            nms,
        )
        for i in range(images)
    )
    divisors = {
        "VALID": totals[2].item(),
        "BATCH_SIZE": images,
        "FULL": images * len(grid),
        "NONE": 1,
    }
    loss = propagate[0] * s.loc_weight * totals[0] + propagate[1] * totals[1]
    suppression = f" nms_param {{ nms_threshold: {nms[0]} top_k: {nms[1]} }}" if nms else ""
    body = f"propagate_down: {[*propagate, 0, 0]} loss_param {{ normalization: {normalization} }}\n"
    body += f"        multibox_loss_param {{ {s.text()}{suppression} }}"
    inputs = {"loc": loc, "conf": conf, "priors": priors, "labels": labels[None, None]}
    write(f"multibox_{name}", "MultiBoxLoss", body, inputs, loss / max(1, divisors[normalization]))


def main():
    multibox("usual")
    multibox("no_objects", objects=(0, 0))
    multibox("crowded", objects=(40,), neg_pos_ratio=1.5)
    multibox("corner_l2", "BATCH_SIZE", code_type="CORNER", loc_loss_type="L2", loc_weight=0.25)
    multibox(
        "corner_size", "FULL", code_type="CORNER_SIZE", match_type="BIPARTITE", neg_overlap=0.2
    )
    multibox("logistic", "NONE", conf_loss_type="LOGISTIC", overlap_threshold=0.3)
    multibox("unmined", mining_type="NONE", background_label_id=2, use_difficult_gt=False)
    multibox("unmined_logistic", mining_type="NONE", conf_loss_type="LOGISTIC")
    multibox("hard", mining_type="HARD_EXAMPLE", sample_size=9, overlap_threshold=0.2)
    multibox("hard_nms", nms=(0.1, 25), mining_type="HARD_EXAMPLE", sample_size=9)
    multibox("nms_priors", nms=(0.1, 14), use_prior_for_nms=True)
    multibox("variance_in_target", encode_variance_in_target=True, use_prior_for_matching=False)
    multibox("inside", ignore_cross_boundary_bbox=True, overlap_threshold=0.2)
    multibox("bp_inside", bp_inside=True, overlap_threshold=0.15)
    multibox("agnostic", map_object_to_agnostic=True, num_classes=2)
    multibox("unshared", share_location=False, mining_type="NONE")
    multibox(
        "unshared_predictions",
        share_location=False,
        mining_type="NONE",
        use_prior_for_matching=False,
        overlap_threshold=0.3,
    )
    multibox("only_location", propagate=(1, 0))
    multibox("only_confidence", propagate=(0, 1))


if __name__ == "__main__":
    main()
