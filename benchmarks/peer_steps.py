"""What the peers' scripts share: a step of inference in each runtime, and the timing of steps."""

import os
import statistics
import time
from collections.abc import Callable, Mapping

THREADS = len(os.sched_getaffinity(0))


def openvino_step(model: bytes, feed: Mapping[str, object]) -> Callable[[], object]:
    import openvino

    core = openvino.Core()
    # Left to itself, it would use bfloat16 where the CPU has that.
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": THREADS,
    }
    request = core.compile_model(core.read_model(model), "CPU", settings).create_infer_request()
    return lambda: request.infer(feed, share_inputs=True, share_outputs=True)


def onnxruntime_step(model: bytes, feed: Mapping[str, object]) -> Callable[[], object]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = THREADS
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    return lambda: session.run(None, feed)


# Each takes an ONNX model and its inputs.
RUNTIMES = {"onnxruntime": onnxruntime_step, "openvino": openvino_step}


def median_seconds(step: Callable[[], object], steps: int) -> float:
    """The first two steps are for warming up."""
    times = []
    for _ in range(steps):
        start = time.perf_counter()
        step()
        times.append(time.perf_counter() - start)
    return statistics.median(times[2:])
