#!/usr/bin/env python3
"""Times training through Caffe's APIs beside the command, and DeepDream and FCN beside Caffe 1.0.

Run it with the Python that build/ was configured with. The contestants take turns, and each keeps
its best round's median step.
"""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from race import PEERS, STEP_LINE, median_step, run, write_training

HERE = Path(__file__).resolve().parent
STEPS = 6


def layer(name: str, kind: str, bottoms: list[str], body: str, top: str = "") -> str:
    links = "".join(f'bottom: "{bottom}" ' for bottom in bottoms)
    return f'layer {{ name: "{name}" type: "{kind}" {links}top: "{top or name}" {body} }}\n'


def fcn_solver() -> str:
    """VGG-16's convolutions, then scores for 21 classes, enlarged 32 times and cropped."""
    text, last = "", "data"
    for name, channels in ("data", 3), ("label", 1):
        text += layer(
            name, "Input", [], f"input_param {{ shape {{ dim: [1, {channels}, 64, 64] }} }}"
        )
    for stage, widths in enumerate([[64] * 2, [128] * 2, [256] * 3, [512] * 3, [512] * 3]):
        for index, width in enumerate(widths):
            name, filler = f"conv{stage}_{index}", 'weight_filler { type: "xavier" }'
            body = f"convolution_param {{ num_output: {width} kernel_size: 3 pad: 1 {filler} }}"
            text += layer(name, "Convolution", [last], body)
            text += layer(f"{name}_relu", "ReLU", [name], "", top=name)
            last = name
        text += layer(
            f"pool{stage}", "Pooling", [last], "pooling_param { kernel_size: 2 stride: 2 }"
        )
        last = f"pool{stage}"
    text += layer(
        "score",
        "Convolution",
        [last],
        "convolution_param { num_output: 21 kernel_size: 1 weight_filler { type: 'xavier' } }",
    )
    enlarging = "num_output: 21 kernel_size: 64 stride: 32 bias_term: false"
    enlarging += " weight_filler { type: 'bilinear' }"
    body = f"param {{ lr_mult: 0 }} convolution_param {{ {enlarging} }}"
    text += layer("large", "Deconvolution", ["score"], body)
    text += layer("crop", "Crop", ["large", "data"], "crop_param { offset: 16 }")
    text += layer("loss", "SoftmaxWithLoss", ["crop", "label"], "")
    return f'base_lr: 1e-6 momentum: 0.9 lr_policy: "fixed" solver_mode: CPU net_param {{ {text} }}'


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=os.path.abspath)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()
    script = ["-B", str(HERE / "habits_pycaffe.py")]
    own = ["env", f"PYTHONPATH={args.build}/python", sys.executable, *script]
    caffe = [str(PEERS / "caffe/bin/python"), *script]
    step = ["solver.prototxt", str(STEPS)]
    programs = {
        "ResNet-18, the command": [f"{args.build}/crema", "train", "solver.prototxt"],
        "ResNet-18, Caffe's C++ API": [f"{args.build}/benchmarks/step_caffe", *step],
        "ResNet-18, pycaffe": [*own, "step", *step],
        "DeepDream, on crema": [*own, "dream", "dream.prototxt", "4"],
        "DeepDream, on Caffe": [*caffe, "dream", "dream.prototxt", "2"],
        "FCN, on crema": [*own, "fcn", "fcn.prototxt", "16"],
        "FCN, on Caffe": [*caffe, "fcn", "fcn.prototxt", "16"],
    }
    results: dict[str, list[tuple[float, float, list[str]]]] = {name: [] for name in programs}
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        write_training("resnet18", 16, STEPS, folder, snapshot=False)
        googlenet = (HERE.parent / "models/googlenet/deploy.prototxt").read_text()
        (folder / "dream.prototxt").write_text(googlenet + "force_backward: true\n")
        (folder / "fcn.prototxt").write_text(fcn_solver())
        for _ in range(args.rounds):
            for name, program in programs.items():
                output, peak = run(program, folder)
                if "train" in program:
                    figures = [str(1e3 * median_step(output, STEP_LINE["train"], STEPS))]
                else:
                    figures = output.splitlines()[-1].split()
                results[name].append((float(figures[0]), peak, figures[1:]))
    for name, rounds in results.items():
        milliseconds, peak, resident = min(rounds)
        growth = " to ".join(f"{float(each):.0f}" for each in resident)
        print(f"{name:<28}{milliseconds:7.0f} ms  peak {peak:5.0f} MiB  {growth}")


if __name__ == "__main__":
    main()
