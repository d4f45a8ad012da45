"""simplify, against the net that it was given."""

import unittest

import caffe
import numpy as np

import onnx

from onnx_graphs import ConversionTest, in_onnx_runtime
from project import NET, images_and_labels
from single_layers import layer

IMAGE = (4, 7, 10)
WINDOW = "num_output: 4 kernel_size: 3"
NORMALIZED = layer("BatchNorm", bottoms="a", tops="b") + layer(
    "Scale", "scale_param { bias_term: true }", "b", "c"
)

# A type, its block and some settings for it, each on one image.
NOT_BVLCS = [
    ("ReLU6", "relu6", ["", "negative_slope: -2"]),
    ("Swish", "swish", ["beta: 2"]),
    ("Clip", "clip", ["min: -0.5 max: 0.2", "min: 1 max: 2"]),
    ("Dropout", "dropout", ["scale_train: false dropout_ratio: 0.3"]),
    ("BatchNorm", "batch_norm", ["scale_bias: true", "scale_bias: true use_global_stats: false"]),
    ("BN", "bn", ["frozen: true", "bn_mode: LEARN", "bn_mode: INFERENCE"]),
    ("Normalize", "norm", ["", "across_spatial: false channel_shared: false"]),
    ("Normalize", "normalize", ["", "normalize_type: 'L1'"]),
    ("Flip", "flip", ["flip_height: true"]),
    ("Reverse", "reverse", ["axis: 1"]),
    ("Permute", "permute", ["order: [0, 2, 3]", "order: [3, 0]"]),
    ("Transpose", "transpose", ["dim: [3, 2, 0, 1]"]),
    ("ShuffleChannel", "shuffle_channel", ["group: 2"]),
    ("CropCenter", "crop_center", ["crop_size: [0, 0, 1, 2]"]),
    ("Interp", "interp", ["zoom_factor: 3 pad_beg: -1", "shrink_factor: 2", "height: 1 width: 5"]),
    ("Upsample", "upsample", ["scale: [2, 3]"]),
    ("Convolution", "convolution", [f"{WINDOW} stride: 2 pad_mode: SAME", f"{WINDOW} pad_end: 1"]),
    ("Deconvolution", "convolution", [f"{WINDOW} stride: 2 pad_mode: SAME"]),
    ("ConvolutionDepthwise", "convolution", ["kernel_size: 3"]),
    (
        "SeparableConvolution",
        "convolution",
        [f"{WINDOW} depth_multiplier: 2 stride: 2 pad_mode: SAME"],
    ),
    (
        "Pooling",
        "pooling",
        [
            "kernel_size: 2 stride: 2 ceil_mode: false",
            "pool: AVE kernel_size: 3 stride: 2 pad_mode: SAME",
        ],
    ),
]


class SimplifyTest(ConversionTest):
    def write(self, text, inputs=f'input: "x0" input_shape {{ dim: {[1, *IMAGE]} }}\n'):
        (self.root / "old.prototxt").write_text(inputs + text)
        net = caffe.Net(str(self.root / "old.prototxt"), caffe.TEST)
        for name, blobs in net.params.items():
            low = 0.5 if net.layer_dict[name].type in ("BatchNorm", "BN") else -1
            for blob in blobs:
                blob.data[...] = self.random.uniform(low, 1, blob.shape)
        net.save(str(self.root / "old.caffemodel"))

    def try_simplify(self, *flags):
        files = ["--output_model=net.prototxt", "--output_weights=net.caffemodel"]
        return self.crema("simplify", "old.prototxt", "--weights=old.caffemodel", *files, *flags)

    def assert_simplifies(self, text, *flags):
        self.write(text)
        done = self.try_simplify(*flags)
        self.assertEqual(done.returncode, 0, done.stderr)
        inputs = {"x0": self.random.uniform(-8, 8, (2, *IMAGE))}
        got, want = self.in_crema(inputs), self.in_crema(inputs, "old")
        scale = max(np.abs(array).max() for array in want.values())
        self.assert_alike(*({name: each[name] / scale for name in each} for each in (got, want)))

    def test_normalizations_fold_into_the_layer_before(self):
        for kind, settings in (
            ("Convolution", f"convolution_param {{ {WINDOW} bias_term: false }}"),
            ("Deconvolution", "convolution_param { num_output: 6 kernel_size: 2 group: 2 }"),
            ("InnerProduct", "inner_product_param { num_output: 3 }"),
            ("InnerProduct", "inner_product_param { num_output: 3 transpose: true }"),
        ):
            with self.subTest(settings):
                rest = layer("Dropout", "", "c", "d") + layer(
                    "Power", "power_param { shift: 2 }", "d"
                )
                self.assert_simplifies(layer(kind, settings, tops="a") + NORMALIZED + rest)
                self.assertEqual(self.types(), ["Input", kind])

    def test_export_does_not_write_over_what_it_reads(self):
        self.write(layer("Convolution", f"convolution_param {{ {WINDOW} }}"))
        for name in ("old.prototxt", "old.caffemodel"):
            before = (self.root / name).read_bytes()
            done = self.crema(
                "export_onnx", "old.prototxt", "--weights=old.caffemodel", f"--output=./{name}"
            )
            self.assertIn("is named for two of the files", done.stderr)
            self.assertEqual((self.root / name).read_bytes(), before)

    def test_a_blob_that_is_read_twice_is_not_folded_over(self):
        first = layer("Convolution", f"convolution_param {{ {WINDOW} }}", tops="a")
        self.assert_simplifies(first + NORMALIZED + layer("Eltwise", bottoms="a c"))
        self.assertEqual(self.types(), ["Input", "Convolution", "Scale", "Eltwise"])

    def test_layers_that_share_weights_part_when_one_is_folded(self):
        shared = f'param {{ name: "w" }} convolution_param {{ {WINDOW} bias_term: false }}'
        self.assert_simplifies(
            layer("Convolution", shared, tops="a") + NORMALIZED + layer("Convolution", shared)
        )

    def test_a_data_layer_for_training_alone_becomes_the_input(self):
        rest = layer("Convolution", f"convolution_param {{ {WINDOW} }}")
        self.write(rest)
        data = 'include { phase: TRAIN } data_param { source: "db" batch_size: 2 }'
        (self.root / "old.prototxt").write_text(layer("Data", data, "", "x0") + rest)
        done = self.try_simplify("--input_shape=1x4x7x10")
        self.assertEqual(done.returncode, 0, done.stderr)
        self.assertEqual(self.types(), ["Input", "Convolution"])

    def test_strict_leaves_only_bvlcs_layers(self):
        cases = [
            layer(kind, f"{block}_param {{ {each} }}")
            for kind, block, all_settings in NOT_BVLCS
            for each in all_settings
        ]
        gate = layer("Pooling", "pooling_param { global_pooling: true }", tops="a")
        for text in [*cases, gate + layer("Axpy", bottoms="a x0 x0")]:
            with self.subTest(text):
                self.assert_simplifies(text, "--strict")
                self.assert_only_bvlc()

    def test_any_layer_with_a_loss_weight_is_dropped(self):
        sizes = "memory_data_param { batch_size: 2 channels: 1 height: 2 width: 2 }"
        self.write(
            layer("MemoryData", sizes, "", "x0 label")
            + layer("InnerProduct", "inner_product_param { num_output: 1 }")
            + layer("Reshape", "reshape_param { shape { dim: [0, 1] } }", "label", "wanted")
            + layer("Eltwise", "eltwise_param { coeff: [1, -1] }", "y wanted", "error")
            + layer("Reduction", "loss_weight: 1", "error", "loss"),
            inputs="",
        )
        self.assertEqual(self.try_simplify().returncode, 0)
        self.assertEqual(self.types(), ["Input", "InnerProduct"])

    def test_strict_names_all_that_has_no_such_form(self):
        self.write(
            layer("Pooling", "pooling_param { pool: PNORM kernel_size: 2 }", tops="a")
            + layer("Reorg", "reorg_param { stride: 2 reverse: true }", "a", "b")
            + layer("InnerProduct", "inner_product_param { num_output: 2 normalize: true }", "b")
        )
        done = self.try_simplify("--strict")
        self.assertEqual(done.returncode, 1)
        self.assertRegex(
            done.stderr, r'Pooling \(layer "a": .*; Reorg \(layer "b"\); InnerProduct .*normalize'
        )
        self.assertEqual(list(self.root.glob("net.*")), [])

    def test_an_exported_maximum_has_no_coefficients(self):
        largest = "eltwise_param { operation: MAX coeff: [1, -1] }"
        self.write(layer("TanH", tops="a") + layer("Eltwise", largest, "x0 a"))
        self.succeed("export_onnx", "old.prototxt", "--output=net.onnx")
        inputs = {"x0": self.random.uniform(-1, 1, (1, *IMAGE)).astype(np.float32)}
        got = in_onnx_runtime(onnx.load(self.root / "net.onnx"), inputs)
        self.assert_alike(got, self.in_crema(inputs, "old"))

    def test_a_training_net_becomes_a_deploy_net(self):
        for name, content in zip(("images", "labels"), images_and_labels(), strict=True):
            (self.root / name).write_bytes(content)
        self.succeed("convert_mnist_data", "images", "labels", "db")
        self.write(NET, inputs="")
        self.assertIn("must do what the data layer did: scale: 0.01", self.try_simplify().stderr)
        self.assertEqual(
            [each.name for each in self.layers()], ["data", "conv", "relu", "fc", "prob"]
        )
        self.assertEqual(self.layers()[0].input_param.shape[0].dim, [1, 1, 4, 4])
        old = caffe.Net(
            str(self.root / "old.prototxt"), str(self.root / "old.caffemodel"), caffe.TEST
        )
        old.forward()
        powers = np.exp(old.blobs["fc"].data)
        want = {"prob": powers / powers.sum(1, keepdims=True)}
        self.assert_alike(self.in_crema({"data": old.blobs["data"].data}), want)

        (self.root / "db").rename(self.root / "elsewhere")
        self.assertIn("--input_shape gives it", self.try_simplify().stderr.splitlines()[-1])
        self.assertEqual(self.try_simplify("--input_shape=3x1x4x4", "--outputs=conv").returncode, 0)
        self.assertEqual(self.types(), ["Input", "Convolution", "ReLU"])


if __name__ == "__main__":
    unittest.main()
