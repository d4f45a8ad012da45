#!/usr/bin/env python3
"""Times the nets of race.py on 1, 2, 4 and more of the CPUs, and prints each speed-up."""

import argparse
import os
import tempfile
from pathlib import Path

from race import WORK, time_binary

DEFAULT_WORK = "train:resnet50,train:mobilenet,train:resnet20,infer:resnet50,infer:mobilenet"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=lambda path: str(Path(path).resolve()))
    parser.add_argument("--work", default=DEFAULT_WORK, help="JOB:NET, with commas between")
    args = parser.parse_args()
    cpus = sorted(os.sched_getaffinity(0))
    counts = sorted({len(cpus), *(2**power for power in range(len(cpus).bit_length()))})
    gains = []
    for work in args.work.split(","):
        job, net = work.split(":")
        seconds = []
        for count in counts:
            os.sched_setaffinity(0, cpus[:count])
            with tempfile.TemporaryDirectory() as folder:
                seconds.append(
                    time_binary(args.binary, job, net, *WORK[job][net], Path(folder)).seconds
                )
            gain = seconds[0] / seconds[-1]
            print(
                f"{job} {net}, {count} threads: {1e3 * seconds[-1]:.1f} ms, {gain:.2f}x", flush=True
            )
        gains.append(f"{seconds[0] / seconds[-1]:.1f}x")
    print(f"{len(cpus)} threads against one: {', '.join(gains)}")


if __name__ == "__main__":
    main()
