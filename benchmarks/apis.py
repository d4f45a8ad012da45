#!/usr/bin/env python3
"""Times one net's inference through each API, beside `crema test` and Caffe 1.0.

Run it with the Python that build/ was configured with. The contestants take turns, and each keeps
its best round's median pass.
"""

import argparse
import json
import os
import sys
import tempfile
from pathlib import Path

from race import PEERS, STEP_LINE, median_step, run

HERE = Path(__file__).resolve().parent
RUNS = 25
# That Caffe's generated header uses two names that the protobuf beside it lacks.
MISSING_NAMES = """#include <string>
#define AuxiliaryParseTableField AuxillaryParseTableField
namespace google::protobuf { using ConstStringParam = const std::string&; }
"""


def build_with_caffe(source: Path, folder: Path) -> str:
    caffe, program = PEERS / "caffe", str(folder / source.stem)
    libraries = [f"-l{name}" for name in ("caffe", "glog", "gflags", "protobuf", "boost_system")]
    paths = [f"-I{caffe}/include", f"-L{caffe}/lib", f"-Wl,-rpath,{caffe}/lib"]
    (folder / "names.h").write_text(MISSING_NAMES)
    compiler = ["c++", "-O2", "-DCPU_ONLY", "-include", "names.h"]
    run([*compiler, str(source), "-o", program, *paths, *libraries], folder)
    return program


def command_to_test(crema: str, deploy: str, weights: str, folder: Path) -> list[str]:
    """`test` logs every value of an output, so its net ends in their sum."""
    description, _memory = run([crema, "describe", "--json", deploy], folder)
    output = next(iter(json.loads(description)["outputs"]))
    total = f'\nlayer {{ type: "Reduction" bottom: "{output}" top: "loss" }}'
    (folder / "net.prototxt").write_text(Path(deploy).read_text() + total)
    return [crema, "test", "net.prototxt", f"--weights={weights}", f"--iterations={RUNS}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("build", "deploy", "weights"):
        parser.add_argument(name, type=os.path.abspath)
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    script = ["-B", str(HERE / "api_pycaffe.py")]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        test = command_to_test(f"{args.build}/crema", args.deploy, args.weights, folder)
        programs = {
            "crema's API": [f"{args.build}/benchmarks/api_crema"],
            "Caffe's C++ API, on crema": [f"{args.build}/benchmarks/api_caffe"],
            "Caffe's C++ API, on Caffe": [build_with_caffe(HERE / "api_caffe.cc", folder)],
            "pycaffe, on crema": [
                "env",
                f"PYTHONPATH={args.build}/python",
                sys.executable,
                *script,
            ],
            "pycaffe, on Caffe": [str(PEERS / "caffe/bin/python"), *script],
        }
        times: dict[str, list[tuple[float, float]]] = {
            name: [] for name in ["crema test", *programs]
        }
        for _ in range(args.rounds):
            log, memory = run(test, folder)
            times["crema test"].append((1e3 * median_step(log, STEP_LINE["infer"], RUNS), memory))
            for name, program in programs.items():
                output, memory = run([*program, args.deploy, args.weights, str(RUNS)], folder)
                times[name].append((float(output.split()[-1]), memory))
    for name, each in times.items():
        print(f"{name:<28}{min(each)[0]:.1f} ms  peak {min(each)[1]:.0f} MiB")


if __name__ == "__main__":
    main()
