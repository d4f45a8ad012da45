"""Records YOLO's losses in float64. Run it with a Python that has `torch`."""

import zlib

import numpy as np
import torch

from record_ssd import as_stored, corners, overlaps, write

ROWS, COLUMNS, CLASSES = 3, 4, 3


def yolo_batch(name, anchors):
    """The head, the same with its channels last and apart, and the labels."""
    rng = np.random.RandomState(zlib.crc32(name.encode()))
    head = as_stored(rng.randn(2, anchors * (5 + CLASSES), ROWS, COLUMNS) / 2).requires_grad_()
    labels = np.zeros((2, 1, 7, 5))
    labels[0, 0, :6] = np.c_[
        rng.randint(CLASSES, size=6), rng.uniform(0.05, 0.95, (6, 2)), rng.uniform(0.1, 0.7, (6, 2))
    ]
    labels[0, 0, 5] = labels[0, 0, 4] * 0.999  # Two objects at one place.
    labels[0, 0, 5, 0] = (labels[0, 0, 4, 0] + 1) % CLASSES
    return head, head.view(2, anchors, -1, ROWS, COLUMNS).movedim(2, -1), as_stored(labels)


def yolo_boxes(raw, anchors):
    """In cells."""
    cells = torch.stack(
        torch.meshgrid(torch.arange(COLUMNS), torch.arange(ROWS), indexing="xy"), -1
    )
    return corners(
        cells + raw[..., :2].sigmoid(), raw[..., 2:4].exp() * anchors[:, None, None]
    ).detach()


def yolo_objects(labels):
    """Each one's class, row, column, centre and size in cells, and area as a fraction."""
    for row in labels[0][labels[0, :, 1] != 0]:
        centre, size = (row[1:] * torch.tensor([COLUMNS, ROWS] * 2)).split(2)
        yield int(row[0]), int(centre[1]), int(centre[0]), centre, size, row[3] * row[4]


def yolo_background(boxes, labels, threshold):
    truths = [corners(centre, size) for *_, centre, size, _ in yolo_objects(labels)]
    if not truths:
        return torch.ones(boxes.shape[:-1])
    return (
        (overlaps(boxes.view(-1, 4), torch.stack(truths)) <= threshold)
        .all(1)
        .view(boxes.shape[:-1])
    )


def shape_overlaps(sizes, size):
    return overlaps(corners(0 * sizes, sizes), corners(0 * size, size)[None])[:, 0]


def yolov3(name, logic):
    """The error is weight·(activation - target), and `logic` sends it back through the sigmoids."""
    biases, mask = [9, 12, 20, 16, 14, 26, 34, 30], [1, 3]
    anchors = as_stored(biases).view(-1, 2) / 16
    head, raw, labels = yolo_batch(name, len(mask))
    values = torch.cat([raw[..., :2].sigmoid(), raw[..., 2:4], raw[..., 4:].sigmoid()], -1)
    targets, weights = torch.zeros_like(raw), torch.zeros_like(raw)
    for i in range(2):
        weights[i, ..., 4] = yolo_background(yolo_boxes(raw[i], anchors[mask]), labels[i], 0.4)
        for label, row, column, centre, size, area in yolo_objects(labels[i]):
            fits = shape_overlaps(anchors, size)
            for own, pair in enumerate(mask):
                if pair != fits.argmax() and fits[pair] <= 0.5:
                    continue
                target, weight = targets[i, own, row, column], weights[i, own, row, column]
                target[:2], target[2:4], target[4] = centre % 1, (size / anchors[pair]).log(), 1
                if not weight[5]:
                    target[5:] = 0.05
                target[5 + label] = 0.95
                weight[:4], weight[4], weight[5:] = 1.5 * (2 - area), 5 if logic else 1, 0.5
    errors = (weights * (values - targets)).detach()
    body = f"yolov3_param {{ num_class: {CLASSES} num: 2 biases: {biases} mask: {mask}\n"
    body += "          anchors_scale: 16 thresh: 0.4 object_scale: 5 class_scale: 0.5\n"
    body += f"          coord_scale: 1.5 use_logic_gradient: {int(logic)} }}"
    loss = (errors * (values if logic else raw)).sum() / 2
    write(name, "Yolov3", body, {"head": head, "labels": labels}, loss, errors.square().sum() / 2)


def region(name, rescore, bias_match):
    """It has the gradient of weighted squares and a cross-entropy, and shows that squared."""
    biases = [0.5, 0.75, 1.25, 1, 2, 1.75]
    anchors = as_stored(biases).view(-1, 2)
    head, raw, labels = yolo_batch(name, 3)
    loss = 0
    for i in range(2):
        boxes = yolo_boxes(raw[i], anchors)
        terms = 0.5 * yolo_background(boxes, labels[i], 0.4) * raw[i, ..., 4].sigmoid().square() / 2
        for label, row, column, centre, size, area in yolo_objects(labels[i]):
            here = boxes[:, row, column]
            best = shape_overlaps(
                anchors if bias_match else here[:, 2:] - here[:, :2], size
            ).argmax()
            x = raw[i, best, row, column]
            place = (x[:2].sigmoid() - centre % 1).square() + (
                x[2:4] - (size / anchors[best]).log()
            ).square()
            objectness = overlaps(here, corners(centre, size)[None])[best, 0] if rescore else 1
            terms[best, row, column] = (
                1.5 * (1 if rescore else 2 - area) * place.sum() / 2
                + 5 * (x[4].sigmoid() - objectness).square() / 2
                - 0.75 * x[5:].log_softmax(0)[label]
            )
        loss = loss + terms.sum()
    (errors,) = torch.autograd.grad(loss, head, retain_graph=True)
    body = f"region_loss_param {{ num_class: {CLASSES} num: 3 biases: {biases}\n"
    body += "          thresh: 0.4 object_scale: 5 class_scale: 0.75 coord_scale: 1.5\n"
    body += f"          rescore: {rescore} bias_match: {bias_match} }}"
    write(
        name,
        "RegionLoss",
        body,
        {"head": head, "labels": labels},
        loss / 2,
        errors.square().sum() / 2,
    )


def main():
    yolov3("yolov3", logic=False)
    yolov3("yolov3_logic_gradient", logic=True)
    region("region", rescore=1, bias_match=1)
    region("region_by_prediction", rescore=0, bias_match=0)


if __name__ == "__main__":
    main()
