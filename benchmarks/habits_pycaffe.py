"""Scripts that people write, under crema's module or Caffe's: habits_pycaffe.py HABIT FILE STEPS

It prints the median milliseconds of a step, and the resident MiB half way and at the end.
"""

import resource
import statistics
import sys
import timeit
from pathlib import Path
from typing import Callable

import caffe
import numpy as np

random = np.random.RandomState(0)


def step(solver_file: str) -> Callable[[], None]:
    solver = caffe.SGDSolver(solver_file)
    return lambda: solver.step(1)


def dream(net_file: str, end: str = "inception4c") -> Callable[[], None]:
    """One step is four octaves, with three ascents in each."""
    net = caffe.Net(net_file, caffe.TEST)
    image, target = net.blobs["data"], net.blobs[end]

    def octaves() -> None:
        for scale in 1.4**-3, 1.4**-2, 1.4**-1, 1:
            image.reshape(1, 3, int(360 * scale), int(480 * scale))
            image.data[...] = random.uniform(-1, 1, image.data.shape)
            for _ in range(3):
                net.forward(end=end)
                target.diff[...] = target.data
                net.backward(start=end)
                image.data[...] += 0.01 * image.diff / np.abs(image.diff).mean()

    return octaves


def fcn(solver_file: str) -> Callable[[], None]:
    solver = caffe.SGDSolver(solver_file)
    image, label = solver.net.blobs["data"], solver.net.blobs["label"]

    def train() -> None:
        height, width = random.randint(160, 225, 2).tolist()
        image.reshape(1, 3, height, width)
        label.reshape(1, 1, height, width)
        image.data[...] = random.uniform(-1, 1, image.data.shape)
        label.data[...] = random.randint(0, 21, label.data.shape)
        solver.step(1)

    return train


def resident_mebibytes() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def main() -> None:
    habits = {habit.__name__: habit for habit in (step, dream, fcn)}
    work = habits[sys.argv[1]](sys.argv[2])
    times, memory = [], []
    for _ in range(2):
        times += timeit.repeat(work, number=1, repeat=int(sys.argv[3]) // 2)
        memory.append(resident_mebibytes())
    print(1e3 * statistics.median(times), *memory)


if __name__ == "__main__":
    main()
