"""pyramid.cc in Caffe, for the Python that has it: pyramid_peer.py PROTOTXT WEIGHTS"""

import math
import statistics
import sys
import time

import caffe
import numpy as np

HEIGHT, WIDTH, LEVELS, RUNS = 288, 384, 10, 101
STEP = 0.709


def main() -> None:
    net = caffe.Net(sys.argv[1], caffe.TEST, weights=sys.argv[2])
    pixels = np.random.uniform(-1, 1, 3 * HEIGHT * WIDTH).astype(np.float32)
    image = net.blobs["data"]
    times = []
    for _ in range(RUNS):
        start = time.perf_counter()
        for level in range(LEVELS):
            image.reshape(1, 3, *(math.ceil(side * STEP**level) for side in (HEIGHT, WIDTH)))
            image.data[...] = pixels[: image.count].reshape(image.data.shape)
            net.forward()
        times.append(time.perf_counter() - start)
    print(f"{1e3 * statistics.median(times):.3f} ms")


if __name__ == "__main__":
    main()
