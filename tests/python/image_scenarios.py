"""More scenarios, for resizing and detection, and the names that Caffe's module has.

Under Caffe, `python image_scenarios.py image_scenarios.json` records them.
"""

import importlib
import inspect
import json
import sys
from pathlib import Path

import caffe
import numpy as np
from caffe import layers as L

from scenarios import branching, noise, open_net, run

WINDOWS = np.array([[3, 4, 11, 9], [0, 0, 6, 15], [9, 8, 20, 16], [0, 0, 20, 16], [5, 5, 7, 7]])
PREPROCESSING = {"mean": np.array([1.0, 2, 3]), "raw_scale": 5, "channel_swap": (1, 2, 0)}


def write_image(name, seed, height=20, width=16):
    pixels = (np.abs(noise(seed, height, width, 3)) * 255).astype(np.uint8)
    Path(name).write_bytes(f"P6 {width} {height} 255\n".encode() + pixels.tobytes())
    return name


def save_classifier():
    n = branching(2, 3, 8, 8)
    n.fc = L.InnerProduct(n.prob, num_output=3)
    open_net(n).save("net.caffemodel")
    return "net.prototxt", "net.caffemodel"


class OldArray(np.ndarray):
    """Caffe's Detector cuts an image at floats, which NumPy took in those days."""

    def __getitem__(self, cuts):
        return np.asarray(self)[tuple(slice(int(cut.start), int(cut.stop)) for cut in cuts)]


def resizing():
    results = {}
    for order in range(2, 6):
        # One channel goes through scikit-image, and two go through SciPy.
        for channels, size in ((1, (9, 7)), (1, (2, 6)), (2, (7, 3))):
            image = noise(order, 5, 4, channels)
            results[f"{order} {channels} {size}"] = caffe.io.resize_image(image, size, order)
    grey = (np.abs(noise(0, 7, 5)) * 255).astype(np.uint8)
    results["grey"] = caffe.io.resize(grey, (9, 6))
    results["colour"] = caffe.io.resize(noise(0, 7, 5, 3), (3, 2, 3), order=3)
    return results


def detection():
    files = save_classifier()
    images = [(write_image("a.ppm", 1), WINDOWS), (write_image("b.ppm", 2), WINDOWS[:2])]
    found = caffe.Detector(*files, input_scale=0.5, **PREPROCESSING).detect_windows(images)
    results = {key: np.array([each[key] for each in found]) for key in ("prediction", "window")}
    results["names"] = [each["filename"] for each in found]

    net = caffe.Detector(*files, context_pad=2, **PREPROCESSING)
    image = caffe.io.load_image("a.ppm").view(OldArray)
    crops = [net.crop(image, window) for window in WINDOWS]
    batch = np.array([net.transformer.preprocess("data", crop) for crop in crops])
    results["in_context"] = net.forward_all(data=batch)["fc"]
    results["past_the_edge"] = crops[2][..., 0]
    return results


def public_names(thing):
    return [name for name in dir(thing) if not name.startswith("_")]


def names():
    """Those of each module and of its classes, but for what Caffe merely imports."""
    found = []
    for path in "", "._caffe", ".pycaffe", ".io", ".net_spec", ".coord_map", ".detector":
        module = importlib.import_module("caffe" + path)
        for name in public_names(module):
            thing = getattr(module, name)
            is_own = getattr(thing, "__module__", "caffe").startswith("caffe") and name != "L"
            if path and (inspect.ismodule(thing) or not is_own):
                continue
            found.append(f"{path}:{name}")
            if inspect.isclass(thing) and not name.endswith("Vec") and path in ("._caffe", ".io"):
                found += [f"{path}:{name}.{member}" for member in public_names(thing)]
    return found


SCENARIOS = [resizing, detection]

if __name__ == "__main__":
    recorded = {each.__name__: run(each) for each in SCENARIOS}
    recorded["names"] = names()
    lines = [
        f'"{key}": {json.dumps(value, separators=(",", ":"))}' for key, value in recorded.items()
    ]
    Path(sys.argv[1]).write_text("{\n" + ",\n".join(lines) + "\n}\n")
