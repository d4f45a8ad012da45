"""The rest of the caffe package: its names, its exceptions, resizing, Detector and draw."""

import contextlib
import functools
import importlib
import json
import sys
import tempfile
import types
import unittest
from pathlib import Path
from unittest import mock
from xml.etree import ElementTree

import caffe
import caffe.draw
import numpy as np
from caffe import coord_map
from caffe import layers as L
from caffe.proto import caffe_pb2
from google.protobuf import text_format

import image_scenarios
import scenarios
from image_scenarios import WINDOWS, save_classifier, write_image
from project import NET

RECORDED = json.loads(Path(__file__).with_name("image_scenarios.json").read_text())


class ScratchTest(unittest.TestCase):
    def setUp(self):
        self.enterContext(contextlib.chdir(self.enterContext(tempfile.TemporaryDirectory())))


class NamesTest(ScratchTest):
    def test_has_every_public_name_of_caffes(self):
        save_classifier()
        solver = caffe.SGDSolver(scenarios.python_layers_solver())
        # Where Caffe's classes have properties, the objects here may have attributes.
        objects = {"Net": solver.net, "Layer": solver.net.layers[0], "Timer": caffe.Timer()}
        for entry in RECORDED["names"]:
            with self.subTest(entry):
                path, name = entry.split(":")
                owner, _, member = name.partition(".")
                thing = getattr(importlib.import_module("caffe" + path), owner)
                thing = solver if owner.endswith("Solver") else objects.get(owner, thing)
                thing = solver.param if owner == "SolverParameter" else thing
                self.assertTrue(not member or hasattr(thing, member))
        self.assertIsInstance(solver.net.blobs["data"], caffe._caffe.Blob)
        self.assertIs(caffe.pycaffe.Net, caffe.Net)

    def test_param_name_dict(self):
        names = caffe.net_spec.param_name_dict()
        self.assertEqual([names["InnerProduct"], names["PReLU"]], ["inner_product", "prelu"])

    def test_exceptions_have_caffes_types_and_those_of_earlier_releases(self):
        data = L.Input(shape={"dim": [1, 1, 8, 8]})
        halved = L.Pooling(data, kernel_size=2, stride=2)
        legacy = L.Convolution(data, kernel_h=1, kernel_w=3)
        Path("text.png").write_text("not an image")
        call = functools.partial
        for mistake, kinds in (
            (call(coord_map.crop, halved, data), (AssertionError, ValueError)),
            (call(coord_map.crop, legacy, data), (AssertionError, RuntimeError)),
            (
                call(coord_map.coord_map, legacy.fn),
                (AssertionError, coord_map.UndefinedMapException),
            ),
            (call(coord_map.crop, L.InnerProduct(data), data), (RuntimeError,)),
            (call(getattr, caffe.NetSpec(), "absent"), (KeyError, AttributeError)),
            (call(L.Silence, (data, data)), (TypeError,)),
            (call(caffe.io.load_image, "text.png"), (OSError, ValueError, RuntimeError)),
        ):
            for kind in kinds:
                with self.subTest(mistake, kind=kind):
                    self.assertRaises(kind, mistake)


class ImagesTest(ScratchTest):
    def test_gives_caffes_numbers(self):
        for each in image_scenarios.SCENARIOS:
            results = scenarios.run(each)
            for key, want in RECORDED[each.__name__].items():
                with self.subTest(each.__name__, key=key):
                    if key == "names":
                        self.assertEqual(results[key], want)
                    else:
                        self.assertEqual(np.shape(results[key]), np.shape(want))
                        np.testing.assert_allclose(results[key], want, rtol=1e-4, atol=1e-5)

    def test_resizing_refuses_what_it_cannot_do(self):
        image = np.ones((4, 4, 3))
        with self.assertRaisesRegex(ValueError, "from 0 to 5, not 6"):
            caffe.io.resize_image(image, (2, 2), 6)
        with self.assertRaisesRegex(ValueError, "cannot be resized"):
            caffe.io.resize_image(image, (0, 2))
        with self.assertRaisesRegex(ValueError, "differ in their channels"):
            caffe.io.resize(image, (2, 2, 1))

    def test_a_detector_takes_the_windows_of_a_selective_search(self):
        net = caffe.Detector(*save_classifier(), context_pad=1)
        want = net.detect_windows([(write_image("a.ppm", 1), WINDOWS.tolist())])
        search = types.SimpleNamespace(get_windows=lambda paths, cmd: [WINDOWS.astype(float)])
        with mock.patch.dict(sys.modules, selective_search_ijcv_with_python=search):
            got = net.detect_selective_search(["a.ppm"])
        self.assertEqual({each["filename"] for each in got}, {str(Path("a.ppm").resolve())})
        np.testing.assert_array_equal(*([each["prediction"] for each in x] for x in (got, want)))

    def test_a_detector_names_the_image_of_a_bad_window(self):
        files = save_classifier()
        for pad in 0, 1:
            with self.assertRaisesRegex(ValueError, r"a.ppm: the window \[30, 0, 34, 4\] has none"):
                net = caffe.Detector(*files, context_pad=pad)
                net.detect_windows([(write_image("a.ppm", 1), [[30, 0, 34, 4]])])
        with self.assertRaisesRegex(ValueError, "context_pad of 4 does not fit 8 by 8"):
            caffe.Detector(*files, context_pad=4)


def texts_in(svg):
    return [node.text for node in ElementTree.fromstring(svg).findall(".//{*}text")]


class DrawTest(ScratchTest):
    def setUp(self):
        super().setUp()
        self.net = text_format.Parse(NET, caffe_pb2.NetParameter())

    def test_the_picture_has_the_layers_of_its_phase(self):
        self.net.layer[1].param.add(lr_mult=3)
        self.net.layer[5].exclude.add(phase=caffe.TEST)
        del self.net.layer[4].include[1]
        conv = "conv (Convolution) kernel size: 3 stride: 1 pad: 0 lr mult: 3.0, 1.0"
        scores = {"accuracy (Accuracy)", "loss (SoftmaxWithLoss)"}
        for phase, wanted in (
            (None, scores),
            (caffe.TRAIN, {"loss (SoftmaxWithLoss)"}),
            (caffe.TEST, {"accuracy (Accuracy)"}),
        ):
            texts = set(texts_in(caffe.draw.draw_net(self.net, "TB", "svg", phase, True)))
            self.assertLessEqual({conv, "Batch 4", "label", "4", "2"}, texts)
            self.assertEqual(texts & scores, wanted)

    def test_names_stay_text(self):
        name = r'a:b "c" {d|<e>} &lt; \N größe' + "\\"
        self.net.name = self.net.layer[2].name = self.net.layer[5].top[0] = name
        graph = caffe.draw.get_pydot_graph(self.net, "LR")
        for svg in caffe.draw.draw_net(self.net, "LR", "svg"), graph.create(format="svg"):
            self.assertEqual(texts_in(svg).count(name), 2)

    def test_the_pydot_graph_has_a_node_for_each_layer_and_blob(self):
        graph = caffe.draw.get_pydot_graph(self.net, "LR", label_edges=False)
        self.assertEqual([len(graph.get_nodes()), len(graph.get_edges())], [6 + 6, 7 + 7])
        self.assertEqual({edge.get("label") for edge in graph.get_edges()}, {'""'})
        with mock.patch.dict(sys.modules, pydot=None), self.assertRaisesRegex(ImportError, "pip"):
            caffe.draw.get_pydot_graph(self.net, "LR")

    def test_a_failure_leaves_no_file(self):
        with self.assertRaisesRegex(ValueError, "Graphviz: .*pnng"):
            caffe.draw.draw_net_to_file(self.net, "net.pnng")
        with mock.patch.dict("os.environ", PATH=""), self.assertRaisesRegex(OSError, "Graphviz"):
            caffe.draw.draw_net_to_file(self.net, "net.png")
        self.assertEqual(list(Path().iterdir()), [])


if __name__ == "__main__":
    unittest.main()
