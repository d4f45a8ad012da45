#!/usr/bin/env python3
"""Compares crema.dnn with OpenCV 4's cv2.dnn on Caffe models: their outputs, and then their speed.

Run it with a Python that has both. A model runs at the input size that its prototxt declares. The
two take turns, and each keeps its best round's median time for setInput and forward.
"""

import argparse
import os
import statistics
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import caffe
import crema
import crema.dnn
import cv2
import numpy as np
from numpy.typing import NDArray

TOLERANCE = 1e-3
Floats = NDArray[np.float32]
Run = Callable[[], Sequence[Floats]]


def likeliest_model(weights: Path) -> Path | None:
    """Of the prototxts beside the weights that have inputs, the one with the nearest name."""
    models = [path for path in sorted(weights.parent.glob("*.prototxt")) if inputs(path, weights)]
    return max(
        models, key=lambda path: len(os.path.commonprefix([path.stem, weights.stem])), default=None
    )


def pairs(paths: list[Path]) -> Iterator[tuple[Path | None, Path]]:
    files = [path for path in paths if not path.is_dir()]
    if len(files) % 2:
        sys.exit("each model needs its weights after it")
    yield from zip(files[::2], files[1::2], strict=True)
    for folder in filter(Path.is_dir, paths):
        for weights in sorted(folder.rglob("*.caffemodel")):
            yield likeliest_model(weights), weights


def inputs(model: Path, weights: Path) -> dict[str, Floats]:
    """Seeded noise. It is empty if the two files are not a net for inference."""
    try:
        net = crema.Network(model, weights)
    except crema.Error:
        return {}
    random = np.random.default_rng(0)
    return {name: random.random(net.shape(name), np.float32) for name in net.inputs}


def runner(module: Any, model: Path, weights: Path, given: dict[str, Floats]) -> Run:
    net = module.readNetFromCaffe(str(model), str(weights))
    outputs = net.getUnconnectedOutLayersNames()

    def run() -> Sequence[Floats]:
        for name, values in given.items():
            net.setInput(values, name)
        results: Sequence[Floats] = net.forward(outputs)
        return results

    return run


def difference(ours: Sequence[Floats], theirs: Sequence[Floats]) -> float:
    """The largest, as a share of the output's largest value where that is above 1."""
    if [output.shape for output in ours] != [output.shape for output in theirs]:
        return np.inf
    pairs = zip(ours, theirs, strict=True)
    return float(np.max([np.abs(a - b).max() / max(np.abs(b).max(), 1) for a, b in pairs]))


def median_seconds(run: Run, duration: float) -> float:
    times: list[float] = []
    end = time.perf_counter() + duration
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def race(model: Path, weights: Path, args: argparse.Namespace) -> tuple[float, float] | None:
    """The difference of the outputs and the ratio of the times, unless OpenCV refuses the net."""
    given = inputs(model, weights)
    try:
        opencv = runner(cv2.dnn, model, weights, given)
        expected = opencv()
    except cv2.error as refusal:
        print(f"{model.stem:<32} skipped: OpenCV says {refusal.err}")
        return None
    own = runner(crema.dnn, model, weights, given)
    error = difference(own(), expected)
    rounds = [
        [median_seconds(run, args.seconds) for run in (opencv, own)] for _ in range(args.rounds)
    ]
    theirs, ours = np.min(rounds, axis=0)
    shapes = " ".join("x".join(map(str, values.shape)) for values in given.values())
    print(
        f"{model.stem:<32} {shapes:<14} differs by {error:.0e}  OpenCV {theirs * 1e3:8.3f} ms  "
        f"crema {ours * 1e3:8.3f} ms  {theirs / ours:5.2f}x",
        flush=True,
    )
    return error, theirs / ours


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "paths", nargs="+", type=Path, help="folders, or pairs of model and weights"
    )
    parser.add_argument("--threads", type=int, help="for both; by default, one for each CPU")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=0.5, help="of each one's turn")
    parser.add_argument("--mean", type=float, default=0, help="fail if the mean ratio is lower")
    args = parser.parse_args()
    caffe.init_log(2)  # Only errors.
    if args.threads:
        cv2.setNumThreads(args.threads)  # crema.dnn follows it.
    results = []
    for model, weights in pairs(args.paths):
        if model is None:
            print(f"{weights.stem:<32} skipped: no prototxt beside it fits")
        elif result := race(model, weights, args):
            results.append(result)
    if not results:
        sys.exit("no model ran")
    errors, ratios = zip(*results, strict=True)
    mean, agreeing = statistics.geometric_mean(ratios), sum(error <= TOLERANCE for error in errors)
    print(
        f"{agreeing} of {len(results)} agree within {TOLERANCE}. "
        f"{mean:.2f}x OpenCV {cv2.__version__} (geometric mean), {min(ratios):.2f}x at worst, "
        f"on {cv2.getNumThreads()} threads"
    )
    return int(agreeing < len(results) or mean < args.mean)


if __name__ == "__main__":
    sys.exit(main())
