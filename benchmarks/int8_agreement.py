#!/usr/bin/env python3
"""Counts how often int8 keeps float32's top class, in crema and in ONNX Runtime.

The net is one of the zoo's for ImageNet. Every third photograph calibrates both, and the others
test them, each through seeded random crops. Run it with the Python of the tests.
"""

import argparse
import os
import subprocess
import tempfile
from pathlib import Path

import cv2
import numpy as np
import onnxruntime
from numpy.typing import NDArray
from onnxruntime import quantization

Array = NDArray[np.float32]

SIDE = 224
MEAN, SCALE = np.array([103.53, 116.28, 123.675]), 0.017


def crops(photos: list[Path], each: int) -> Array:
    random = np.random.default_rng(0)
    images = []
    for _ in range(each):
        for path in photos:
            photo = cv2.imread(str(path))
            assert photo is not None, f"{path} is not an image"
            side = int(min(photo.shape[:2]) * random.uniform(0.6, 1))
            top, left = (random.integers(size - side + 1) for size in photo.shape[:2])
            crop = photo[top : top + side, left : left + side]
            images.append(cv2.resize(crop, (SIDE, SIDE), interpolation=cv2.INTER_AREA))
    return np.ascontiguousarray(((images - MEAN) * SCALE).transpose(0, 3, 1, 2), np.float32)


def onnxruntime_classes(model: Path, calibration: Array, tests: Array) -> NDArray[np.intp]:
    class Batches(quantization.CalibrationDataReader):
        rest = ({"data": image[None]} for image in calibration)

        def get_next(self) -> dict[str, Array] | None:
            return next(self.rest, None)

    quantization.quant_pre_process(model, model, skip_symbolic_shape=True)
    quantization.quantize_static(
        model,
        model,
        Batches(),
        per_channel=True,
        activation_type=quantization.QuantType.QUInt8,
    )
    # Without VNNI, its default kernels saturate.
    options = onnxruntime.SessionOptions()
    options.add_session_config_entry("session.x64quantprecision", "1")
    session = onnxruntime.InferenceSession(model, options)
    return np.array([session.run(None, {"data": image[None]})[0].argmax() for image in tests])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("deploy", type=Path)
    parser.add_argument("weights", type=Path)
    parser.add_argument("photos", nargs="+", type=Path)
    args = parser.parse_args()
    os.environ["CREMA_DISABLE"] = "float_layers"  # Whatever this CPU gains by int8.
    photos = sorted(args.photos)
    calibration = crops(photos[::3], each=4)
    tests = crops([path for index, path in enumerate(photos) if index % 3], each=16)

    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        np.save(folder / "calibration.npy", calibration)
        np.save(folder / "tests.npy", tests)
        # The classes are read from the logits, since a Softmax in bytes would make ties.
        lines = args.deploy.read_text().splitlines(keepends=True)
        (folder / "logits.prototxt").write_text("".join(x for x in lines if '"Softmax"' not in x))
        net = ["--model=logits.prototxt", f"--weights={args.weights.resolve()}"]

        def crema(command: str, *flags: str) -> None:
            line = [str(Path(args.binary).resolve()), command, *net, *flags]
            subprocess.run(line, cwd=folder, check=True, capture_output=True)

        def classes(*flags: str) -> NDArray[np.intp]:
            crema("run", "--input=tests.npy", "--output=out.npz", *flags)
            (logits,) = np.load(folder / "out.npz").values()
            return np.array(logits.argmax(axis=1))

        wanted = classes()
        print(f"{len(calibration)} crops calibrate, and {len(tests)} test")
        for method in ("mse", "percentile", "minmax"):
            crema("calibrate", "--input=calibration.npy", f"--range={method}", "--output=ranges")
            got = classes("--precision=int8", "--calibration=ranges")
            print(f"crema, {method}: {np.mean(got == wanted):.1%}", flush=True)
        crema("export_onnx", "--output=net.onnx")
        got = onnxruntime_classes(folder / "net.onnx", calibration, tests)
        print(f"ONNX Runtime: {np.mean(got == wanted):.1%}")


if __name__ == "__main__":
    main()
