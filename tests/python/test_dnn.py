"""crema.dnn's calls, against OpenCV 4."""

import pickle
import subprocess
import sys
import tempfile
import unittest
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import crema.dnn
import cv2
import numpy as np
import onnx.parser

from opencv_nets import OpenCVTest, caffemodel, inputs, layer, load, noise

NET = (
    layer("in", "Input", "", "input_param { shape { dim: [1, 3, 8, 8] } }", "data")
    + layer("conv", "Convolution", "data", "convolution_param { num_output: 4 kernel_size: 3 }")
    + layer("relu", "ReLU", "conv", tops="conv")
    + layer("cut", "Slice", "conv", "slice_param { slice_point: 1 }", "left right")
    + layer("same", "Scale", "left", "include { phase: TRAIN }", "first")
    + layer("same", "Scale", "right", tops="second")
    + layer("last", "Softmax", "second")
)
WEIGHTS = [("conv", [noise(4, 3, 3, 3), noise(4)]), ("same", [noise(1)]), ("same", [noise(3)])]
X, LARGER = noise(2, 3, 9, 7), noise(1, 3, 12, 20)


def forward(net, *args, x=X):
    net.setInput(x)
    return net.forward(*args)


class NetTest(OpenCVTest):
    def check(self, script):
        return self.compare(script, NET, WEIGHTS)

    def test_names_and_ids(self):
        def script(net):
            layers = [net.getLayer(id) for id in (0, 1, "same_1", np.int32(3))]
            return [
                net.empty(),
                net.getLayerNames(),
                net.getLayerTypes(),
                net.getLayersCount("Scale"),
                net.getUnconnectedOutLayers(),
                net.getUnconnectedOutLayersNames(),
                [net.getLayerId(name) for name in ("relu", "left", "_input", "in")],
                [(each.name, each.type, each.blobs) for each in layers],
                [each.outputNameToIndex(name) for each in layers for name in ("data", "im_info")],
                net.getParam("conv", 1),
                net.getParam(1),
            ]

        self.check(script)

    def test_a_convolution_is_called_after_each_of_its_tops(self):
        settings = "convolution_param { num_output: 4 kernel_size: 3 }"
        text = layer("conv", "Convolution", "x y", settings, "a b") + layer("conv", "ReLU", "a")
        self.compare_outputs(text, WEIGHTS[:1], x=X, y=LARGER)

    def test_every_form_of_forward(self):
        calls = [(), ("",), ("conv",), ("relu",), ("cut",), (["last", "conv", "same", "last"],)]
        calls += [(("relu",),), ([],), (None, "cut"), ("conv",), ()]
        self.check(lambda net: [forward(net, *args) for args in calls])
        self.check(
            lambda net: [
                net.setInput(X, "data"),
                net.forward(outputName="same"),
                net.forward(outBlobNames=["same"]),
                net.forward(outputBlobs=None, outputName="cut"),
                net.forwardAndRetrieve(["cut", "relu"]),
            ]
        )

    def test_inputs_of_any_size_and_type(self):
        blobs = [X, LARGER, X[:, :, ::2], X.astype(float), (X > 0).astype(np.uint8), X]
        self.check(lambda net: [forward(net, x=x) for x in blobs])
        flat = inputs("x") + layer("y", "AbsVal", "x")
        self.compare(lambda net: [forward(net, x=x) for x in (X, X[0], X[0, 0], X.ravel())], flat)

    def test_the_scale_and_mean_of_an_input(self):
        for args in (0.5,), (0.5, (1, 2, 3)), (1, 7):
            self.check(lambda net, args=args: [net.setInput(X, "", *args), net.forward("conv")])

    def test_inputs_and_outputs_are_copies(self):
        def script(net):
            x = X.copy()
            net.setInput(x)
            x += 1
            first = net.forward()
            return first, net.forward(), forward(net, x=x)

        self.check(script)

    def test_a_detectors_priors_follow_the_inputs_size(self):
        settings = "prior_box_param { min_size: 4 variance: 0.1 }"
        text = NET + layer("priors", "PriorBox", "conv data", settings)
        net = load(crema.dnn, text, WEIGHTS)
        for x in X, LARGER, X:
            self.assert_same(forward(net, x=x), forward(load(cv2.dnn, text, WEIGHTS), x=x))

    def test_weights_that_a_script_gives(self):
        """As the usual colorization script does, to layers that the file has none for."""
        text = inputs("x") + layer("heat", "Scale", "x", "scale_param { bias_term: false }")
        text += layer(
            "ab", "Convolution", "heat", "convolution_param { num_output: 2 kernel_size: 1 }"
        )
        centres = noise(3, 2).T.reshape(2, 3, 1, 1)

        def script(net):
            net.getLayer(net.getLayerId("ab")).blobs = [centres]
            net.getLayer("heat").blobs = [np.full([1, 3], 2.606, np.float32)]
            net.setParam("ab", 0, centres * 2)
            return forward(net), net.getLayer("heat").blobs

        self.compare(script, text)

    def test_weights_may_be_replaced_between_runs(self):
        net, bias = load(crema.dnn, NET, WEIGHTS), noise(4)
        forward(net)
        net.setParam("conv", 1, bias)
        weights = [("conv", [WEIGHTS[0][1][0], bias]), *WEIGHTS[1:]]
        self.assert_same(forward(net), forward(load(cv2.dnn, NET, weights)))

    def test_the_profile(self):
        ours, theirs = (load(dnn, NET, WEIGHTS) for dnn in (crema.dnn, cv2.dnn))
        forward(ours, "relu")
        forward(theirs, "relu")
        (total, times), (their_total, their_times) = ours.getPerfProfile(), theirs.getPerfProfile()
        self.assert_same([total * 0, times * 0], [their_total * 0, their_times * 0])
        self.assertEqual([total, times[0] > 0, times[2:].sum()], [times.sum(), True, 0])
        self.assertEqual(cv2.getTickFrequency(), 1e9)

    def test_settings_leave_the_numbers_alone(self):
        for name in dir(cv2.dnn):
            if name.startswith(("DNN_BACKEND", "DNN_TARGET")):
                self.assertEqual(getattr(crema.dnn, name), getattr(cv2.dnn, name))
        net, expected = load(crema.dnn, NET, WEIGHTS), forward(load(cv2.dnn, NET, WEIGHTS))
        net.enableWinograd(False)
        net.enableFusion(False)
        net.setPreferableBackend(crema.dnn.DNN_BACKEND_CUDA)
        for target in crema.dnn.DNN_TARGET_CUDA, crema.dnn.DNN_TARGET_OPENCL:
            with warnings.catch_warnings(action="ignore"):  # There may be no GPU.
                net.setPreferableTarget(target)
            self.assert_same(forward(net), expected)

    def test_threads_may_share_a_net(self):
        net = load(crema.dnn, NET, WEIGHTS)
        net.setInput(X)
        names = net.getLayerNames() * 10
        with ThreadPoolExecutor(4) as pool:
            results = list(pool.map(net.forward, names))
        self.assert_same(results, [net.forward(name) for name in names])

    def test_the_older_syntax(self):
        text = """input: "x"
            layers { name: "ip" type: INNER_PRODUCT bottom: "x" top: "y" blobs_lr: 1
                     inner_product_param { num_output: 2 } }
            layers { name: "prob" type: SOFTMAX bottom: "y" top: "z" }"""
        weights = [("ip", [noise(1, 1, 2, X[0].size), noise(1, 1, 1, 2)])]
        self.compare(lambda net: [net.getLayerTypes(), forward(net)], text, weights)
        with self.assertRaisesRegex(cv2.error, 'prototxt:2: layer "ip": its weights have shape'):
            forward(load(crema.dnn, text, weights), x=X[:, :2])


class MistakesTest(unittest.TestCase):
    def test_bad_calls_raise_opencvs_error_and_leave_the_net_usable(self):
        calls = {
            'the input "data" was never set': lambda net: net.forward(),
            'no layer "first"': lambda net: forward(net, "first"),
            'no layer "left"': lambda net: forward(net, ["last", "left"]),
            'no input "conv"': lambda net: net.setInput(X, "conv"),
            "is empty": lambda net: forward(net, x=X[:0]),
            'prototxt:2: layer "conv": its weights': lambda net: forward(net, x=noise(1, 2, 5, 5)),
            "no layer 99": lambda net: net.getLayer(99),
            "none is 2": lambda net: net.getParam("conv", 2),
        }
        expected = forward(load(cv2.dnn, NET, WEIGHTS))
        for message, call in calls.items():
            with self.subTest(message):
                self.assertRaises(cv2.error, call, load(cv2.dnn, NET, WEIGHTS))
                net = load(crema.dnn, NET, WEIGHTS)
                with self.assertRaisesRegex(cv2.error, message) as raised:
                    call(net)
                self.assertIsInstance(pickle.loads(pickle.dumps(raised.exception)), crema.Error)
                np.testing.assert_allclose(forward(net), expected, atol=1e-5)

    def test_bad_nets_are_refused_at_their_line(self):
        nets = {
            "to close the layer of line 2": 'layer { name: "a"',
            "nested past the limit": "a { " * 40,
            'bottom "z" is not the top': layer("a", "ReLU", "z"),
            "written twice": layer("a", "ReLU", "x") + layer("b", "ReLU", "x", tops="a"),
            'type "Unheard" is unknown': layer("a", "Unheard", "x"),
            "needs 1 weight blobs, but has 0": layer("a", "PReLU", "x"),
            "has only 0 weight blobs": layer("a", "BatchNorm", "x"),
            "needs min_size": layer("a", "PriorBox", "x x"),
            "stride": layer("a", "Pooling", "x", "pooling_param { kernel_size: 2 stride: 0 }"),
            "do not fit|does not fit": layer(
                "a", "Reshape", "x", "reshape_param { shape { dim: 5 } }"
            ),
        }
        for message, text in nets.items():
            with (
                self.subTest(message),
                self.assertRaisesRegex(cv2.error, f"prototxt:[23]: .*({message})"),
            ):
                forward(load(crema.dnn, inputs("x") + text))


class Crop:
    """As in the usual script for HED: it crops about the centre, and keeps where that is."""

    made = []

    def __init__(self, params, blobs):
        self.made.append([sorted(params.items()), blobs])

    def getMemoryShapes(self, inputs):
        (batch, channels, height, width), (_, _, rows, columns) = inputs
        top, left = (height - rows) // 2, (width - columns) // 2
        self.window = ..., slice(top, top + rows), slice(left, left + columns)
        return [[batch, channels, rows, columns]]

    def forward(self, inputs):
        return [inputs[0][self.window]]


class CustomLayersTest(OpenCVTest):
    def register(self, type, layer_class):
        cv2.dnn_registerLayer(type, layer_class)
        crema.dnn.registerLayer(type, layer_class)
        self.addCleanup(cv2.dnn_unregisterLayer, type)
        self.addCleanup(crema.dnn.unregisterLayer, type)

    def test_a_class_replaces_a_type_or_adds_one(self):
        def script(net):
            Crop.made.clear()
            calls = [("crop", X), ("end", X), ("end", LARGER), ("crop", X)]
            return [forward(net, name, x=x) for name, x in calls], list(Crop.made)

        settings = 'crop_param { axis: 2 offset: [1, 2] } python_param { param_str: "a" } '
        settings += "own_param { size: 3 }"
        for type in "Crop", "Middle":
            self.register(type, Crop)
            text = NET + layer("crop", type, "data conv", settings) + layer("end", "TanH", "crop")
            weights = [*WEIGHTS, ("crop", [noise(2, 3), noise(2)])]
            ours, theirs = (script(load(dnn, text, weights)) for dnn in (crema.dnn, cv2.dnn))
            self.assert_same(ours[0], theirs[0])
            [[own_params, own_blobs]], [[params, blobs]] = ours[1], theirs[1]
            self.assert_same(own_blobs, blobs)
            # OpenCV adds the defaults of unrelated layers.
            self.assertEqual(own_params, [item for item in params if item[1] != 0])

    def test_a_class_may_be_registered_after_loading_and_unregistered(self):
        text = NET + layer("crop", "Crop", "data conv")
        net = load(crema.dnn, text, WEIGHTS)
        crema.dnn.registerLayer("Crop", Crop)
        np.testing.assert_array_equal(forward(net), X[..., 1:-1, 1:-1])
        crema.dnn.unregisterLayer("Crop")
        np.testing.assert_array_equal(forward(load(crema.dnn, text, WEIGHTS)), X[..., :-2, :-2])

    def test_a_classs_mistakes_name_the_layer(self):
        mistakes = {"ZeroDivisionError": lambda *_: 1 / 0, "forward gave": lambda _, x: [x[0]]}
        for message, method in mistakes.items():
            crema.dnn.registerLayer("Wrong", type("Wrong", (Crop,), {"forward": method}))
            self.addCleanup(crema.dnn.unregisterLayer, "Wrong")
            with self.assertRaisesRegex(cv2.error, f'prototxt:8: layer "bad": {message}'):
                forward(load(crema.dnn, NET + layer("bad", "Wrong", "data conv"), WEIGHTS))


class FilesTest(OpenCVTest):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.model, self.weights = self.root / "né.prototxt", self.root / "net.caffemodel"
        self.model.write_text(NET)
        self.weights.write_bytes(caffemodel(WEIGHTS))
        self.expected = forward(load(cv2.dnn, NET, WEIGHTS))
        np.savez(self.root / "arrays.npz", x=X, expected=self.expected)

    def python(self, script):
        prelude = "import numpy as np; arrays = np.load('arrays.npz')\n"
        done = subprocess.run(
            [sys.executable, "-c", prelude + script], cwd=self.root, capture_output=True, text=True
        )
        self.assertEqual([done.stderr, done.returncode], ["", 0])

    def test_every_way_to_name_the_files(self):
        model, weights = self.model, self.weights
        text, stored = model.read_bytes(), weights.read_bytes()
        odd = self.root / "model.txt", self.root / "weights.bin"
        odd[0].write_bytes(b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"))
        odd[1].write_bytes(stored)
        for net in (
            crema.dnn.readNetFromCaffe(model, str(weights)),
            crema.dnn.readNetFromCaffe(prototxt=odd[0], caffeModel=odd[1]),
            crema.dnn.readNetFromCaffe(text, bytearray(stored)),
            crema.dnn.readNetFromCaffe(bufferProto=text, bufferModel=stored),
            crema.dnn.readNet(model, weights),
            crema.dnn.readNet(weights, config=odd[0]),
            crema.dnn.readNet(odd[1], odd[0], "caffe"),
            crema.dnn.readNet("Caffe", stored, text),
            crema.dnn.readNet("caffe", bufferModel=stored, bufferConfig=text),
        ):
            self.assert_same(forward(net), self.expected)

    def test_bad_files_are_named(self):
        self.weights.write_bytes(self.weights.read_bytes()[:-3])
        for message, files in {
            "nowhere": ("nowhere", self.weights),
            "net.caffemodel: .*cut short": (self.model, self.weights),
            "net.caffemodel": (self.weights, self.model),
        }.items():
            self.assertRaisesRegex(cv2.error, message, crema.dnn.readNetFromCaffe, *files)
        self.assertRaisesRegex(cv2.error, "needs a .prototxt", crema.dnn.readNet, "net.onnx")

    def test_it_needs_neither_opencv_nor_protobuf(self):
        self.python("""
import sys
sys.modules["cv2"] = sys.modules["google"] = None
import crema.dnn
net = crema.dnn.readNet("né.prototxt", "net.caffemodel")
net.setInput(crema.dnn.blobFromImages(arrays["x"].transpose(0, 2, 3, 1), size=(7, 9)))
np.testing.assert_allclose(net.forward(), arrays["expected"], atol=1e-5)
np.testing.assert_raises(crema.Error, net.forward, "nothing")
""")

    def test_install_takes_caffes_models_and_leaves_the_rest(self):
        graph = "g (float[1, 2] x) => (float[1, 2] y) { y = Relu(x) }"
        model = onnx.parser.parse_model(f'<ir_version: 7, opset_import: ["" : 13]> {graph}')
        onnx.save(model, self.root / "net.onnx")
        self.python("""
import cv2, crema.dnn
del cv2.dnn.readNetFromCaffe, cv2.dnn.DNN_BACKEND_HALIDE  # As in OpenCV 5.
crema.dnn.install()
crema.dnn.install()
class Same:
    def __init__(self, params, blobs): pass
    def getMemoryShapes(self, inputs): return inputs
    def forward(self, inputs): return inputs
for read in cv2.dnn.readNet, cv2.dnn.readNetFromCaffe:
    net = read("né.prototxt", "net.caffemodel")
    assert isinstance(net, crema.dnn.Net)
    net.setPreferableBackend(cv2.dnn.DNN_BACKEND_HALIDE)
    net.setInput(arrays["x"])
    np.testing.assert_allclose(net.forward(), arrays["expected"], atol=1e-5)
cv2.dnn_registerLayer("Softmax", Same)
np.testing.assert_array_equal(*net.forward(["last", "same_1"]))
for args in ("net.onnx",), ("onnx", np.fromfile("net.onnx", np.uint8)):
    net = cv2.dnn.readNet(*args)
    net.setInput(np.array([[-1, 2]], np.float32))
    assert isinstance(net, cv2.dnn.Net) and net.forward().tolist() == [[0, 2]]
""")


if __name__ == "__main__":
    unittest.main()
