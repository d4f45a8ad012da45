"""import_onnx, against ONNX Runtime."""

import itertools
import re
import unittest
from pathlib import Path

import caffe
import numpy as np

import onnx

from onnx_graphs import ConversionTest, Graph, in_onnx_runtime

ZOO = Path(__file__).resolve().parents[2] / "models"
IMAGE = (4, 7, 10)


def squeeze_and_excite(g, x):
    gate = g.HardSigmoid(g.Conv(g.GlobalAveragePool(x), g.noise(4, 4, 1, 1)))
    return g.Mul(gate, x)


def shuffle(g, x):
    split = g.Reshape(x, g.Concat(g.Shape(x, end=1), [2, 2, 7, 10], axis=0))
    return g.Reshape(g.Transpose(split, perm=[0, 2, 1, 3, 4]), g.Shape(x))


def resized(mode, coordinates, scale, **more):
    settings = {"mode": mode, "coordinate_transformation_mode": coordinates, **more}
    return lambda g, x: g.Resize(x, "", [1.0, 1.0, scale, scale], **settings)


def pooled(kind, **settings):
    return lambda g, x: getattr(g, kind)(x, **settings)


def convolved(kind, **settings):
    return lambda g, x: getattr(g, kind)(x, g.noise(4, 2, 3, 2), g.noise(4), group=2, **settings)


WINDOWS = [
    *(
        pooled(kind, kernel_shape=[3, 3], strides=[2, 2], pads=pads, ceil_mode=up, **more)
        for kind, more in (
            ("MaxPool", {}),
            ("AveragePool", {}),
            ("AveragePool", {"count_include_pad": 1}),
        )
        for pads in ([0, 0, 0, 0], [1, 1, 1, 1], [0, 0, 1, 2])
        for up in (0, 1)
    ),
    pooled("MaxPool", kernel_shape=[1, 1], strides=[2, 2], ceil_mode=1),
    pooled("MaxPool", kernel_shape=[2, 2], auto_pad="SAME_UPPER"),
    pooled("AveragePool", kernel_shape=[2, 4], auto_pad="SAME_LOWER"),
    pooled("AveragePool", kernel_shape=[4, 2], auto_pad="SAME_UPPER", count_include_pad=1),
    convolved("Conv", pads=[0, 2, 3, 0], strides=[2, 1], dilations=[1, 2]),
    convolved("Conv", auto_pad="SAME_UPPER", strides=[2, 3]),
    convolved("Conv", auto_pad="SAME_LOWER"),
    lambda g, x: convolved("Conv", pads=[1, 0, 0, 1])(g, g.Pad(x, [0, 0, 0, 1, 0, 0, 3, 2])),
    lambda g, x: convolved("Conv")(g, g.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], 0.5)),
    lambda g, x: convolved("Conv")(g, g.Pad(x, [0, 0, 1, 1, 0, 0, 1, 1], mode="edge")),
    convolved("ConvTranspose", strides=[2, 2], pads=[1, 0, 1, 1], output_padding=[1, 0]),
    convolved("ConvTranspose", strides=[3, 2], output_padding=[2, 1]),
    convolved("ConvTranspose", strides=[2, 2], auto_pad="SAME_UPPER"),
]
RESIZINGS = [
    *(
        resized(mode, coordinates, scale)
        for mode in ("nearest", "linear", "cubic")
        for coordinates, scale in (
            ("half_pixel", 2),
            ("asymmetric", 1.5),
            ("align_corners", 3),
            ("pytorch_half_pixel", 0.6),
        )
    ),
    resized("nearest", "asymmetric", 2, nearest_mode="floor"),
]
OTHERS = [
    squeeze_and_excite,
    shuffle,
    lambda g, x: g.Mul(x, g.Sigmoid(x)),
    lambda g, x: g.Clip(g.Mul(x, 9.0), 0.0, 6.0),
    lambda g, x: g.HardSwish(g.Mul(x, 5.0)),
    lambda g, x: g.Erf(g.Mul(x, 6.0)),
    lambda g, x: g.Min(g.Max(x, g.noise(4, 1, 10)), 0.5),
    lambda g, x: g.PRelu(g.normalize(x, 4), g.noise(4, 1, 1)),
    lambda g, x: g.Div(g.Sub(g.noise(4, 1, 1), x), g.noise(1, 4, 1, 10, low=0.5)),
    lambda g, x: g.Mul(g.ReduceMax(x, [1]), x),
    lambda g, x: g.Add(g.ReduceMean(x, [2]), g.ReduceSum(x, [1, 3])),
    lambda g, x: g.InstanceNormalization(x, g.noise(4), g.noise(4), epsilon=0.1),
    lambda g, x: g.LayerNormalization(g.Transpose(x, perm=[0, 2, 3, 1]), g.noise(4), g.noise(4)),
    lambda g, x: g.Add(g.MatMul(x, g.noise(10, 3)), g.noise(3)),
    lambda g, x: g.LogSoftmax(g.Gemm(g.Flatten(x), g.noise(280, 5), g.noise(5), alpha=0.5)),
    lambda g, x: g.Transpose(x, perm=[3, 1, 0, 2]),
    lambda g, x: g.SpaceToDepth(g.DepthToSpace(x, blocksize=2, mode="CRD"), blocksize=2),
    lambda g, x: g.Slice(x, [-1, 1], [-99, 9], [1, 3], [-1, 2]),
    lambda g, x: g.Concat(*reversed(g.Split(x, [1, 3], axis=1, outputs=2)), x, axis=1),
    lambda g, x: g.Gather(x, [[0, 2], [-1, 2]], axis=2),
    lambda g, x: g.Pad(x, [0, 0, 3, -1, 0, 0, 0, 2]),
    lambda g, x: g.Pad(x, [0, 1, 0, 2, 0, 2, 1, 0], 1.5),
    lambda g, x: g.Pad(x, [0, 0, 2, 3, 0, 0, 1, 3], mode="reflect"),
    lambda g, x: g.ArgMax(g.Relu(x), axis=1, keepdims=0),
]


class ImportTest(ConversionTest):
    def noise(self, *shape):
        return self.random.uniform(-1, 1, shape).astype(np.float32)

    def assert_runs_alike(self, model, *shape):
        inputs = {model.graph.input[0].name: self.noise(*shape)}
        self.assert_alike(self.in_crema(inputs), in_onnx_runtime(model, inputs))

    def test_operators_match_for_any_batch_and_in_bvlcs_layers_too(self):
        for (index, build), flags in itertools.product(
            enumerate(WINDOWS + RESIZINGS + OTHERS), ([], ["--strict"])
        ):
            with self.subTest(index, flags=flags):
                g = Graph()
                model = g.model(build(g, g.input("n", *IMAGE)))
                self.assertIn("any batch size", self.imported(model, *flags))
                self.assert_runs_alike(model, 3, *IMAGE)
                if flags:
                    self.assert_only_bvlc()

    def test_a_file_for_one_image_takes_a_larger_batch(self):
        flattened = [lambda g, x: g.Reshape(g.Transpose(x, perm=[0, 2, 3, 1]), [1, -1, 2])]
        for index, build in enumerate(flattened + OTHERS):
            with self.subTest(index):
                g = Graph()
                model = g.model(build(g, g.input(1, *IMAGE)))
                self.assertIn("any batch size", self.imported(model, "--strict"))
                x = self.noise(3, *IMAGE)
                [(name, got)] = self.in_crema({"x0": x}).items()
                each = [in_onnx_runtime(model, {"x0": image[None]})[name] for image in x]
                axis = np.not_equal(got.shape, each[0].shape).argmax()
                self.assert_alike({name: got}, {name: np.concatenate(each, axis)})

    def test_a_batch_that_was_merged_with_other_axes_comes_back_first(self):
        g = Graph()
        rows = g.Softmax(g.Reshape(g.input(1, *IMAGE), [-1, 10]))
        y = g.Reshape(rows, [1, -1, 10])
        self.imported(g.model(y))
        self.assertEqual(self.in_crema({"x0": self.noise(3, *IMAGE)})[y].shape, (3, 28, 10))

    def test_a_net_that_depends_on_the_batch_size_refuses_any_other(self):
        def divide_by_batch(g, x):
            return g.Div(x, g.Cast(g.Shape(x, end=1), to=onnx.TensorProto.FLOAT))

        for batch, build in (
            ("n", divide_by_batch),
            ("n", lambda g, x: g.Slice(x, [0], [3], [0])),
            (2, lambda g, x: g.Slice(x, [1], [2], [0])),
        ):
            g = Graph()
            model = g.model(build(g, g.input(batch, 5)))
            self.assertIn("declared batch size only", self.imported(model, "--input_shape=2x5"))
            self.assert_runs_alike(model, 2, 5)
            with self.assertRaisesRegex(RuntimeError, "fixed_batch"):
                self.in_crema({"x0": self.noise(4, 5)})

    def test_a_clipped_size_is_a_constant(self):
        g = Graph()
        x = g.input(1, *IMAGE)
        missing = g.Sub(9.0, g.Cast(g.Shape(x, start=2), to=onnx.TensorProto.FLOAT))
        after = g.Cast(g.Clip(missing, 0.0), to=onnx.TensorProto.INT64)
        model = g.model(g.Pad(x, g.Concat([0] * 6, after, axis=0)))
        self.imported(model)
        self.assert_runs_alike(model, 1, *IMAGE)

    def test_free_sizes_must_be_given(self):
        g = Graph()
        model = g.model(g.Relu(g.input("n", 3, "h", "w")))
        self.assertIn('input "x0": has sizes that the file leaves free', self.refusal(model))
        self.assertIn('no input "x"', self.refusal(model, "--input_shape=x=1x3x4x4"))
        for sizes in ("1x3x4x", "1x3x0x4", "1,3,4,4", "1x3x4"):
            self.refusal(model, f"--input_shape={sizes}")
        self.imported(model, "--input_shape=x0=2x3x4x5")
        self.assertEqual(self.layers()[0].input_param.shape[0].dim, [2, 3, 4, 5])

    def test_a_pooling_may_be_padded_with_minus_infinity(self):
        g = Graph()
        padded = g.Pad(g.input(1, *IMAGE), [0, 0, 0, 0, 0, 0, 1, 1], -np.inf)
        model = g.model(g.MaxPool(padded, kernel_shape=[2, 2]))
        self.imported(model)
        self.assert_runs_alike(model, 1, *IMAGE)

    def test_outputs_may_be_read_again_or_be_inputs(self):
        g = Graph()
        x = g.input(2, 3)
        y = g.Relu(g.normalize(x, 3))
        model = g.model(y, g.Identity(y), g.Neg(y), g.Identity(x), g.Neg(g.noise(2)))
        self.imported(model)
        self.assert_runs_alike(model, 2, 3)

    def test_all_unsupported_operators_are_named_at_once(self):
        g = Graph()
        x = g.input(1, 4, 4)
        good = g.Relu(x)
        y = g.Floor(g.Sin(g.Sin(good, name="first")))
        model = g.model(g.Fancy(g.MatMul(y, y), domain="my"), g.Relu(x, novel=1))
        complaint = self.refusal(model)
        self.assertIn('Sin (node "first", and 1 more)', complaint)
        self.assertEqual(
            re.findall(r"([\w.]+) \(node", complaint),
            ["Sin", "Floor", "MatMul", "my.Fancy", "Relu"],
        )
        self.imported(model, f"--outputs={good}")
        self.assertEqual(self.types(), ["Input", "ReLU"])

    def test_what_runtimes_disagree_on_is_refused(self):
        window = {"kernel_shape": [3, 3], "strides": [2, 2], "dilations": [2, 2]}
        for build in (
            pooled("AveragePool", **window, ceil_mode=1, count_include_pad=1),
            resized("linear", "align_corners", 0.6),
        ):
            g = Graph()
            self.assertIn("runtimes disagree", self.refusal(g.model(build(g, g.input(1, *IMAGE)))))

    def test_strict_keeps_a_small_lower_bound(self):
        g = Graph()
        model = g.model(g.Log(g.Max(g.input(1, *IMAGE), 1e-10)))
        self.imported(model, "--strict")
        self.assert_runs_alike(model, 1, *IMAGE)

    def test_strict_names_what_bvlc_lacks(self):
        g = Graph()
        model = g.model(g.MaxPool(g.input(1, 1, 4, 4, 4), kernel_shape=[2, 2, 2], name="cubes"))
        self.assertIn('Pooling (layer "cubes": ', self.refusal(model, "--strict"))

    def test_the_usual_blocks_become_the_layers_that_fuse(self):
        g = Graph()
        x = g.Pad(g.input(1, *IMAGE), [0, 0, 0, 0, 0, 0, 1, 1])
        x = g.Clip(g.Conv(x, g.noise(4, 4, 2, 2)), 0.0, 6.0)
        self.imported(g.model(shuffle(g, squeeze_and_excite(g, g.Mul(g.Sigmoid(x), x)))))
        self.assertEqual(
            " ".join(self.types()),
            "Input Convolution ReLU6 Swish Pooling Convolution Power Clip Flatten Scale "
            "ShuffleChannel",
        )

    def test_the_norm_of_zeros_has_a_gradient(self):
        g = Graph()
        y = g.ReduceL2(g.input(1, *IMAGE), [1])
        self.imported(g.model(y))
        (self.root / "net.prototxt").write_text(self.prototxt() + "force_backward: true")
        net = caffe.Net(str(self.root / "net.prototxt"), caffe.TRAIN)
        net.forward()
        net.blobs[y].diff[...] = 1
        net.backward()
        np.testing.assert_array_equal(net.blobs["x0"].diff, 0)

    def test_names_stay_text(self):
        names = ['a" } layer { name: "b', "two\nlines # \\", "卷积", "\0"]
        g = Graph()
        x = g.input(1, 2, name=names[0])
        for name in names:
            x = g.Gemm(x, g.noise(2, 2), name=name)
        model = g.model(x)
        self.imported(model)
        self.assertEqual([layer.name for layer in self.layers()[1:]], names)
        self.assert_runs_alike(model, 1, 2)

    def test_training_moves_the_statistics_by_the_models_momentum(self):
        g = Graph()
        arrays = (np.full(4, value) for value in (1.0, 0.0, 0.0, 1.0))
        self.imported(g.model(g.BatchNormalization(g.input(1, *IMAGE), *arrays, momentum=0.99)))
        net = caffe.Net(str(self.root / "net.prototxt"), caffe.TRAIN)
        net.copy_from(str(self.root / "net.caffemodel"))
        net.blobs["x0"].data[...] = 1
        net.forward()
        sums, _, count = net.layers[1].blobs
        np.testing.assert_allclose(sums.data / count.data, 0.01, rtol=1e-3)

    def test_the_result_can_be_fine_tuned(self):
        g = Graph()
        x = g.Sub(g.input(1, *IMAGE, name="data"), g.noise(4, 1, 1), name="/Sub")
        x = g.Conv(x, g.noise(6, 4, 3, 3), name="/features/features.0/Conv")
        x = g.Relu(g.normalize(x, 6, name="/features/features.1/BatchNormalization"))
        x = g.Reshape(g.GlobalAveragePool(x), [1, 6])
        scores = g.Add(g.MatMul(x, g.constant(g.noise(6, 3), "head.weight")), g.noise(3))
        self.imported(g.model(scores))
        (self.root / "train.prototxt").write_text(
            self.prototxt().replace("dim: 1\n", "dim: 8\n", 1)
            + f"""layer {{ name: "label" type: "Input" top: "label"
                           input_param {{ shape {{ dim: 8 }} }} }}
            layer {{ name: "loss" type: "SoftmaxWithLoss" bottom: "{scores}" bottom: "label" }}"""
        )
        (self.root / "solver.prototxt").write_text(
            f'net: "{self.root}/train.prototxt" base_lr: 0.1 lr_policy: "fixed" weight_decay: 0.01'
        )
        solver = caffe.SGDSolver(str(self.root / "solver.prototxt"))
        net = solver.net
        net.copy_from(str(self.root / "net.caffemodel"))
        net.blobs["data"].data[...] = self.noise(8, *IMAGE)
        net.blobs["label"].data[...] = self.random.integers(0, 3, 8)
        before = {name: [blob.data.copy() for blob in blobs] for name, blobs in net.params.items()}
        solver.step(1)
        changed = {
            name: [
                not np.array_equal(blob.data, old)
                for blob, old in zip(blobs, before[name], strict=True)
            ]
            for name, blobs in net.params.items()
        }
        self.assertEqual(
            changed,
            {
                "bias": [False],
                "features.0": [True],
                "features.1": [True, True, False],  # The count is already at its limit.
                "features.1/scale": [True] * 2,
                "head": [True] * 2,
            },
        )

    def test_the_zoo_survives_a_round_trip(self):
        # The other nets are larger, and have no other layers.
        for name in (
            "lenet",
            "fashion_mnist",
            "fashion_unet",
            "resnet20",
            "googlenet",
            "mobilenet_v2",
            "squeezenet",
        ):
            with self.subTest(name):
                text = (ZOO / name / "deploy.prototxt").read_text()
                without_softmax = text[: text.rindex("layer {")]
                (self.root / "zoo.prototxt").write_text(without_softmax)
                net = caffe.Net(str(self.root / "zoo.prototxt"), caffe.TEST)
                for layer, blobs in net.params.items():
                    if net.layer_dict[layer].type in ("BatchNorm", "Scale"):
                        for blob in blobs:
                            blob.data[...] = 0.8 + self.noise(*blob.shape) / 4
                net.save(str(self.root / "zoo.caffemodel"))
                self.succeed(
                    "export_onnx", "zoo.prototxt", "--weights=zoo.caffemodel", "--output=net.onnx"
                )
                shape = (2, *net.blobs["data"].shape[1:])
                self.imported(None, "--input_shape=" + "x".join(map(str, shape)))
                inputs = {"data": self.noise(*shape)}
                [(output, want)] = self.in_crema(inputs, "zoo").items()
                error = np.linalg.norm(self.in_crema(inputs)[output] - want)
                self.assertLess(error, 1e-4 * np.linalg.norm(want))
                learned = [layer.name for layer in self.layers() if layer.type == "Convolution"]
                self.assertLessEqual(set(learned), set(net.params))


if __name__ == "__main__":
    unittest.main()
