"""Checks that an installed crema and other modules work in one process, whichever is loaded first.

    neighbours.py MODULE...

The modules are those of USES. Each carries its own copy of a library that crema has too.
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

NET = """
layer { name: "x" type: "Input" top: "x" input_param { shape { dim: [1, 3] } } }
layer { name: "y" type: "InnerProduct" bottom: "x" top: "y"
        inner_product_param { num_output: 1 weight_filler { value: 2 } } }
"""


def use_crema():
    import caffe
    from caffe.proto import caffe_pb2

    Path("net.prototxt").write_text(NET)
    net = caffe.Net("net.prototxt", caffe.TEST)
    net.save("net.caffemodel")
    net.save_hdf5("net.h5")
    net.load_hdf5("net.h5")
    assert net.forward(x=np.ones((1, 3)))["y"].item() == 6
    stored = caffe_pb2.NetParameter.FromString(Path("net.caffemodel").read_bytes())
    assert list(stored.layer[-1].blobs[0].data) == [2, 2, 2]


def use_opencv():
    import cv2

    for suffix in ".png", ".jpg", ".tiff", ".webp":
        _, encoded = cv2.imencode(suffix, np.full((8, 8), 128, np.uint8))
        assert (cv2.imdecode(encoded, cv2.IMREAD_GRAYSCALE) == 128).all()


def use_h5py():
    import h5py

    with h5py.File("other.h5", "w") as file:
        file["x"] = [1, 2]
        assert list(file["x"]) == [1, 2]


def use_onnxruntime():
    import onnxruntime.datasets

    session = onnxruntime.InferenceSession(onnxruntime.datasets.get_example("sigmoid.onnx"))
    np.testing.assert_allclose(session.run(None, {"x": np.zeros((3, 4, 5), np.float32)})[0], 0.5)


def use_tensorflow():
    import tensorflow as tf

    square = tf.function(lambda x: x @ x).get_concrete_function(tf.ones((2, 2)))
    assert square.graph.as_graph_def().node
    assert (square(tf.ones((2, 2))).numpy() == 2).all()


def use_torch():
    import torch

    assert (torch.ones(64, 64) @ torch.ones(64, 64) == 64).all()


USES = {
    "crema": use_crema,
    "cv2": use_opencv,
    "h5py": use_h5py,
    "onnxruntime": use_onnxruntime,
    "tensorflow": use_tensorflow,
    "torch": use_torch,
}


def main():
    if sys.argv[1] == "--in-order":
        for name in sys.argv[2:] * 2:
            USES[name]()
        return
    for module in sys.argv[1:]:
        for order in ("crema", module), (module, "crema"):
            with tempfile.TemporaryDirectory() as folder:
                command = [sys.executable, Path(__file__).resolve(), "--in-order", *order]
                subprocess.run(command, cwd=folder, check=True)
            print(" then ".join(order), "works")


if __name__ == "__main__":
    main()
