"""export_onnx, against crema itself, in ONNX Runtime and in OpenCV."""

import unittest
from pathlib import Path

import caffe
import cv2
import numpy as np

import onnx

from exported_nets import ExportTest
from single_layers import layer

ZOO = Path(__file__).resolve().parents[2] / "models"
IMAGE = (2, 4, 6, 8)
WINDOW = "num_output: 4 kernel_size: 3"

# A type, its block and some settings for it, each on one image.
ON_ONE_IMAGE = [
    *((kind, "", [""]) for kind in ("AbsVal", "BNLL", "Sigmoid", "TanH", "Dropout")),
    ("ReLU", "relu", ["", "negative_slope: -0.5"]),
    ("ReLU6", "relu6", ["", "negative_slope: -9"]),
    ("PReLU", "prelu", ["", "channel_shared: true"]),
    ("ELU", "elu", ["alpha: 2"]),
    ("Swish", "swish", ["beta: 2"]),
    ("Clip", "clip", ["min: -0.5 max: 0.2"]),
    ("Threshold", "threshold", ["threshold: 0.3"]),
    ("Power", "power", ["", "power: 1.5 scale: 2 shift: 3"]),
    ("Exp", "exp", ["base: 3 scale: 2 shift: 1"]),
    ("Log", "log", ["base: 3 scale: 2 shift: 3"]),
    ("Dropout", "dropout", ["scale_train: false dropout_ratio: 0.3"]),
    ("Scale", "scale", ["", "bias_term: true", "num_axes: 0"]),
    ("Bias", "bias", [""]),
    (
        "Reduction",
        "reduction",
        [
            f"axis: {axis} coeff: 2 operation: {op}"
            for op in ("SUM", "ASUM", "SUMSQ", "MEAN")
            for axis in (1, 2)
        ],
    ),
    ("BatchNorm", "batch_norm", ["", "scale_bias: true eps: 0.1", "use_global_stats: false"]),
    ("BN", "bn", ["frozen: true", "bn_mode: LEARN", "bn_mode: INFERENCE"]),
    ("LRN", "lrn", ["local_size: 3 k: 2", "local_size: 3 norm_region: WITHIN_CHANNEL"]),
    ("MVN", "mvn", ["", "across_channels: true normalize_variance: false"]),
    ("Normalize", "norm", ["", "across_spatial: false channel_shared: false"]),
    ("Normalize", "normalize", ["", "normalize_type: 'L1'"]),
    ("Flip", "flip", ["", "flip_height: true flip_width: false"]),
    ("Softmax", "softmax", ["", "axis: -1"]),
    ("Flatten", "flatten", ["", "axis: 0 end_axis: 1"]),
    (
        "Reshape",
        "reshape",
        ["shape { dim: [0, -1, 2] }", "axis: 1 num_axes: 1 shape { dim: [2, 2] }"],
    ),
    ("Tile", "tile", ["axis: 2 tiles: 3"]),
    ("Permute", "permute", ["order: [0, 3]"]),
    ("Transpose", "transpose", ["dim: [3, 2, 0, 1]"]),
    ("Reverse", "reverse", ["", "axis: 3"]),
    ("ShuffleChannel", "shuffle_channel", ["group: 2"]),
    ("Reorg", "reorg", ["stride: 2", "stride: 2 reverse: true"]),
    ("ArgMax", "argmax", ["top_k: 2 out_max_val: true", "axis: 1", "axis: 2 out_max_val: true"]),
    ("CropCenter", "crop_center", ["crop_size: [0, 0, 1, 2]"]),
    ("Interp", "interp", ["zoom_factor: 3 pad_end: -1", "shrink_factor: 2", "height: 1 width: 5"]),
    ("Upsample", "upsample", ["scale: [2, 3]"]),
    (
        "Convolution",
        "convolution",
        [
            f"{WINDOW} {more}"
            for more in ("pad: 1 group: 2", "stride: 2 dilation: 2 pad_end: 1", "pad_mode: SAME")
        ],
    ),
    (
        "Deconvolution",
        "convolution",
        [f"{WINDOW} {more}" for more in ("stride: 2 pad: 1 group: 2", "stride: 4 pad_mode: SAME")],
    ),
    ("ConvolutionDepthwise", "convolution", ["kernel_size: 3"]),
    ("SeparableConvolution", "convolution", [f"{WINDOW} depth_multiplier: 2"]),
    ("Im2col", "convolution", ["kernel_h: 2 kernel_w: 3 pad: 1"]),
    (
        "Pooling",
        "pooling",
        [f"pool: {kind} global_pooling: true" for kind in ("MAX", "AVE", "PNORM")],
    ),
]


class OnnxTest(ExportTest):
    def in_opencv(self, inputs, names):
        net = cv2.dnn.readNetFromONNX(str(self.root / "net.onnx"))
        for name, array in inputs.items():
            net.setInput(array, name)
        return net.forward(names)

    def assert_runs_in_opencv(self, inputs):
        """OpenCV may refuse a file with free axes, but must never get other numbers from it."""
        want = self.in_crema(inputs)
        try:
            outputs = self.in_opencv(inputs, list(want))
        except cv2.error:
            self.assert_runs_alike(self.exported("--fixed_shapes"), inputs)
            outputs = self.in_opencv(inputs, list(want))
        for got, right in zip(outputs, want.values(), strict=True):
            np.testing.assert_allclose(got.ravel(), right.ravel(), rtol=1e-4, atol=1e-5)

    def assert_exports(self, layers, *arrays):
        inputs = self.write(layers, arrays)
        session = self.exported()
        self.assert_runs_alike(session, inputs)
        # OpenCV has no MaxRoiPool, and runs no net that is only a constant.
        if "ROIPooling" not in layers and "PriorBox" not in layers:
            self.assert_runs_in_opencv(inputs)
        return session

    def test_each_form_on_two_shapes(self):
        for kind, block, modes in ON_ONE_IMAGE:
            for mode in modes:
                with self.subTest(kind, mode=mode):
                    settings = f"{block}_param {{ {mode} }}" if block else ""
                    session = self.assert_exports(layer(kind, settings), self.noise(*IMAGE))
                    self.assert_runs_alike(session, {"x0": self.noise(3, 4, 10, 6)})

    def test_shapes_that_follow_caffe(self):
        overhanging = layer("Convolution", f"convolution_param {{ {WINDOW} stride: 2 }}")
        session = self.assert_exports(overhanging, self.noise(2, 4, 2, 5))
        self.assertEqual(session.get_inputs()[0].shape[2:], [2, 5])
        self.assert_exports(layer("MVN", "mvn_param { across_channels: true }"), self.noise(2, 5))
        self.assert_exports(layer("Normalize"), self.noise(2, 5))

    def test_layers_with_several_bottoms_or_tops(self):
        image, row = self.noise(*IMAGE), self.noise(2, 4)
        pool = layer("Pooling", "pooling_param { kernel_size: 2 stride: 2 }", tops="p mask")
        regions = [[0, 1, 2, 9, 7], [1, 4, 0, 15, 11]]
        for layers, *arrays in (
            (
                layer("Eltwise", "eltwise_param { coeff: [2, -1, 1] }", "x0 x1 x0"),
                image,
                -image * image,
            ),
            (layer("Eltwise", "eltwise_param { operation: MAX }", "x0 x1"), image, -image),
            (
                layer("Interp", "interp_param { use_blob_size: true }", "x0 x1")
                + layer("Eltwise", "", "y x1", "sum"),
                image[..., :3],
                image,
            ),
            (layer("Normalize", tops="y norms"), image),
            *(
                (
                    layer(
                        "InnerProduct",
                        f"inner_product_param {{ num_output: 3 normalize: true {more} }}",
                    ),
                    image,
                )
                for more in ("", "transpose: true")
            ),
            (layer("Concat", "concat_param { axis: -1 }", "x0 x1"), image, image[..., :3]),
            (
                layer("Slice", "slice_param { slice_point: 1 }", tops="a b")
                + layer("Silence", "", "a", ""),
                image,
            ),
            (layer("Slice", "", tops="a b") + layer("Split", "", "a", "c d"), image),
            (layer("Scale", "scale_param { axis: 0 }", "x0 x1"), image, row),
            (layer("Axpy", "", "x0 x1 x1"), row, image),
            (
                layer("Crop", "crop_param { offset: [1, 2] }", "x0 x1")
                + layer("Eltwise", "", "y x1", "sum"),
                image,
                image[..., :3, :4],
            ),
            (layer("Embed", "embed_param { input_dim: 3 num_output: 2 }"), [[0, 2], [1, 1]]),
            (layer("BatchReindex", "", "x0 x1"), image, [1, 1, 0]),
            (
                layer(
                    "InnerProduct", "inner_product_param { num_output: 3 axis: 2 transpose: true }"
                ),
                image,
            ),
            *(
                (
                    layer("InnerProduct", f"inner_product_param {{ num_output: 3 axis: {axis} }}"),
                    image,
                )
                for axis in range(4)
            ),
            (layer("Lstm", "lstm_param { num_output: 3 }"), image),
            (layer("PriorBox", "prior_box_param { min_size: 3 }", "x0 x0"), image),
            (
                layer(
                    "ROIPooling",
                    "roi_pooling_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.5 }",
                    "x0 x1",
                ),
                image,
                regions,
            ),
            (layer("Convolution", f"convolution_param {{ {WINDOW} data_format: NHWC }}"), image),
            (
                layer("Pooling", "pooling_param { pool: STOCHASTIC kernel_size: 3 stride: 2 }"),
                np.abs(image),
            ),
            (pool + layer("Upsample", "", "p mask"), image),
        ):
            with self.subTest(layers):
                self.assert_exports(layers, *arrays)

    def test_pooling_is_exact_for_every_size(self):
        kinds = ["pool: MAX", "pool: AVE", "pool: AVE avg_include_pad: false", "pool: PNORM p: 3"]
        for case in range(80):
            kernel, stride = self.random.integers(1, 5, (2, 2)).tolist()
            pad = [int(self.random.integers(0, size)) * (case % 3 > 0) for size in kernel]
            settings = f"{kinds[case % 4]} kernel_size: {kernel} stride: {stride} pad: {pad}"
            settings += ["", "", "", " round_mode: FLOOR", " dilation: 2"][case % 5]
            with self.subTest(settings):
                layers = layer("Pooling", f"pooling_param {{ {settings} }}")
                session = self.assert_exports(layers, self.noise(1, 2, 8, 8))
                for side in range(7, 11):
                    self.assert_runs_alike(session, {"x0": self.noise(2, 2, side, side + 1)})

    def test_ties_go_as_in_crema(self):
        modes = [
            f"{axis} top_k: {k} out_max_val: {values}"
            for axis in ("", "axis: 1", "axis: -1")
            for k in (1, 3)
            for values in ("false", "true")
        ]
        for layers in (
            *(layer("ArgMax", f"argmax_param {{ {mode} }}") for mode in modes),
            layer("Pooling", "pooling_param { kernel_size: 3 stride: 2 pad: 1 }", tops="y mask"),
            layer("Threshold", "threshold_param { threshold: 1 }"),
        ):
            for shape in IMAGE, (2, 30, 3, 3):
                with self.subTest(layers, shape=shape):
                    self.assert_exports(layers, self.noise(*shape).round())

    def test_names_stay_and_axes_are_free_where_the_net_allows(self):
        conv = layer("Convolution", f"convolution_param {{ {WINDOW} }}", tops="conv")
        relu = 'layer { name: "relu" type: "ReLU" bottom: "conv" top: "conv" }'
        session = self.assert_exports(conv + relu, self.noise(*IMAGE))
        self.assertEqual(session.get_inputs()[0].shape, ["batch", 4, "x0_2", "x0_3"])
        dense = layer("InnerProduct", "inner_product_param { num_output: 3 }", "conv")
        session = self.assert_exports(conv + relu + dense, self.noise(*IMAGE))
        self.assertEqual(
            [each.shape for each in session.get_inputs() + session.get_outputs()],
            [["batch", 4, 6, 8], ["batch", 3]],
        )
        written = [node.output[0] for node in onnx.load(self.root / "net.onnx").graph.node]
        self.assertEqual(written[:2], ["conv/conv", "conv"])

    def test_the_convolutional_zoo(self):
        for self.model in sorted(ZOO.glob("*/deploy.prototxt")):
            if self.model.parent.name in ("char_lstm", "kjv_lstm", "fashion_ssd"):
                continue
            with self.subTest(self.model.parent.name):
                # A pass in the TRAIN phase gives BatchNorm its statistics.
                caffe.set_random_seed(1)
                net = caffe.Net(self.model, caffe.TRAIN)
                shape = net.blobs["data"].shape
                image = (
                    self.noise(1, 3, 92, 92, 100) if len(shape) == 5 else self.noise(2, *shape[1:])
                )
                net.blobs["data"].reshape(*image.shape)
                net.forward(data=image)
                net.save(self.weights)
                del net
                session = self.exported()
                want = self.in_crema({"data": image})["prob"]
                outputs = session.run(None, {"data": image})
                if self.model.parent.name == "fashion_unet":
                    self.exported("--fixed_shapes")  # OpenCV cannot join maps of a free size.
                if len(shape) == 4:
                    outputs += self.in_opencv({"data": image}, ["prob"])
                for got in outputs:
                    error = np.linalg.norm(got.reshape(want.shape) - want)
                    self.assertLess(error, 1e-3 * np.linalg.norm(want - want.mean()))


if __name__ == "__main__":
    cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)
    unittest.main()
