"""What each type of layer gives through crema.dnn, against OpenCV 4."""

import unittest
import warnings

import crema.dnn
import numpy as np

from opencv_nets import OpenCVTest, inputs, layer, load, noise, positive

X = noise(2, 4, 6, 6)
STATISTICS = [noise(4), positive(4)]
FILTERS = noise(6, 4, 3, 3)
CONVOLUTION = "convolution_param {{ num_output: 6 kernel_size: 3 {} }}".format
POOLING = "pooling_param {{ kernel_size: 3 stride: 2 {} }}".format
REGIONS = np.array([[0, 0, 0, 9, 9], [1, 2.5, 1.2, 7.7, 11], [0, 4, 4, 4, 4]], np.float32)

# Type, settings, weights, and the bottoms if they are not just X.
LIKE_CAFFE = [
    *((type, "", []) for type in ("ReLU", "Sigmoid", "TanH", "AbsVal", "BNLL", "Split")),
    *((type, "", []) for type in ("Softmax", "Flatten", "Dropout", "Identity", "Silence")),
    ("ReLU", "relu_param { negative_slope: 0.1 engine: CUDNN }", []),
    ("ELU", "elu_param { alpha: 2 }", []),
    ("Exp", "exp_param { base: 2 scale: 0.5 shift: 1 }", []),
    ("Power", "power_param { power: 2 scale: 0.5 shift: 1 }", []),
    ("PReLU", "", [noise(4)]),
    ("Dropout", "dropout_param { dropout_ratio: 0.3 scale_train: false }", []),
    ("Convolution", CONVOLUTION("pad: 2 stride: 2 dilation: 2"), [FILTERS, noise(6)]),
    ("Convolution", CONVOLUTION("group: 2 pad_h: 1 pad_w: 0"), [FILTERS[:, :2], noise(6)]),
    (
        "ConvolutionDepthwise",
        "convolution_param { num_output: 4 kernel_size: 3 }",
        [FILTERS[:4, :1]],
    ),
    ("Deconvolution", CONVOLUTION("stride: 2 pad: 1"), [noise(4, 6, 3, 3), noise(6)]),
    ("InnerProduct", "inner_product_param { num_output: 3 }", [noise(3, 144), noise(3)]),
    (
        "InnerProduct",
        "inner_product_param { num_output: 3 axis: 3 bias_term: false }",
        [noise(3, 6)],
    ),
    ("Pooling", POOLING(""), []),
    ("Pooling", POOLING("ceil_mode: false"), []),
    ("Pooling", POOLING("pool: AVE"), []),
    ("Pooling", POOLING("pool: AVE pad: 1"), []),
    ("Pooling", POOLING("pool: AVE pad: 2"), []),
    ("Pooling", "pooling_param { pool: AVE global_pooling: true }", []),
    ("LRN", "lrn_param { local_size: 3 alpha: 0.5 norm_region: WITHIN_CHANNEL }", []),
    ("BatchNorm", "", [*STATISTICS, positive(1)]),
    ("BatchNorm", "batch_norm_param { eps: 0.1 }", [*STATISTICS, positive(1)]),
    ("Scale", "scale_param { bias_term: true }", [noise(4), noise(4)]),
    ("Scale", "scale_param { axis: 2 num_axes: 2 }", [noise(6, 6)]),
    ("Scale", "scale_param { axis: 0 }", [], X, noise(2, 4)),
    ("Eltwise", "eltwise_param { coeff: 2 coeff: -1 }", [], X, noise(*X.shape)),
    ("Eltwise", "eltwise_param { operation: MAX }", [], X, noise(*X.shape)),
    ("Concat", "concat_param { axis: 2 }", [], X, X),
    ("Crop", "crop_param { offset: 1 offset: 2 }", [], X, noise(1, 1, 3, 4)),
    ("Permute", "permute_param { order: [0, 2, 3, 1] }", []),
    ("Reshape", "reshape_param { shape { dim: [0, -1, 2] } }", []),
    ("Reshape", "reshape_param { shape { dim: -1 } }", []),
    ("ShuffleChannel", "shuffle_channel_param { group: 2 }", []),
    ("Normalize", "norm_param { across_spatial: false channel_shared: false }", [noise(4)]),
    ("Interp", "interp_param { height: 4 width: 9 }", []),
    ("FlowWarp", "", [], X, noise(2, 2, 6, 6)),
    (
        "Correlation",
        "correlation_param { pad: 2 kernel_size: 1 max_displacement: 2 }",
        [],
        X,
        X[::-1],
    ),
    (
        "ROIPooling",
        "roi_pooling_param { pooled_h: 2 pooled_w: 3 spatial_scale: 0.5 }",
        [],
        X,
        REGIONS,
    ),
    (
        "PSROIPooling",
        "psroi_pooling_param { output_dim: 1 group_size: 2 spatial_scale: 0.5 }",
        [],
        X,
        REGIONS,
    ),
]
UNLIKE_CAFFE = [
    ("LRN", "lrn_param { k: 2 alpha: 0.5 }", []),
    ("Log", "log_param { base: 2 scale: 3 }", [], np.abs(X)),
    ("Swish", "swish_param { beta: 2 }", []),
    ("ReLU6", "relu6_param { negative_slope: 0.5 }", [], 5 * X),
    ("MVN", "mvn_param { eps: 0.5 }", []),
    ("MVN", "mvn_param { across_channels: true normalize_variance: false }", []),
    ("Concat", "concat_param { concat_dim: 0 }", [], X, X),
    ("Convolution", CONVOLUTION("pad_h: 1"), [FILTERS, noise(6)]),
    ("Pooling", POOLING("pad_w: 1"), []),
    (
        "InnerProduct",
        "inner_product_param { num_output: 6 axis: 3 transpose: true }",
        [noise(6, 6), noise(6)],
    ),
    ("BatchNorm", "", [*STATISTICS, np.zeros(1, np.float32)]),
    (
        "BatchNorm",
        "batch_norm_param { use_global_stats: false }",
        [*STATISTICS, positive(1)],
        X[:1],
    ),
    (
        "BatchNorm",
        "batch_norm_param { scale_bias: true }",
        [*STATISTICS, positive(1), noise(4), noise(4)],
    ),
    ("Interp", "interp_param { zoom_factor: 3 shrink_factor: 2 }", []),
    ("Interp", "interp_param { zoom_factor: 2 height: 4 width: 9 }", []),
    ("LRN", "", []),
    ("Axpy", "", [], noise(1, 4, 1, 1), X[:1], X[1:]),
    ("Slice", "slice_param { slice_dim: 2 slice_point: 1 }", []),
    ("Dropout", "dropout_param { sample_weights_test: true }", []),
    ("Reorg", "reorg_param { stride: 3 }", []),
]
REFUSED_BY_CAFFE = [
    ("Convolution", CONVOLUTION(""), [FILTERS]),
    ("Convolution", CONVOLUTION("bias_term: false"), [FILTERS, noise(1, 6)]),
    ("Convolution", CONVOLUTION("pad: 2 pad_h: 1 pad_w: 0"), [FILTERS]),
    ("BatchNorm", "", STATISTICS),
    ("PReLU", "", [noise(1)]),
    ("Scale", "", [noise(1, 4)]),
    ("Scale", "", [noise(1)]),
    ("Scale", "scale_param { bias_term: true }", [noise(4, 6), noise(4, 6)]),
    ("Scale", "scale_param { axis: 0 }", [], X, noise(2, 4, 1, 1)),
    ("Normalize", "norm_param { across_spatial: false }", [noise(4)]),
    ("Normalize", "norm_param { across_spatial: false }", []),
    ("Eltwise", "", [], X, noise(2, 4, 1, 1)),
    ("Eltwise", "eltwise_param { operation: PROD }", [], noise(2, 4, 1, 1), X),
    ("Reshape", "reshape_param { shape { dim: [1, 144] } }", []),
    ("ReLU", "unheard_of_param { size: 3 } param { lr_mult: 1 } propagate_down: [1, 1]", []),
    ("Resample", "resample_param { type: NEAREST factor: 2 }", []),
    ("Resample", "resample_param { type: NEAREST factor: 1.5 }", []),
    ("Resample", "resample_param { type: LINEAR height: 4 width: 9 }", []),
    ("Resample", "resample_param { type: LINEAR }", [], X, noise(1, 1, 7, 13)),
]

PRIORS = [
    "min_size: 10.5 max_size: 21.7 aspect_ratio: [2, 3] variance: [0.1, 0.1, 0.2, 0.2]",
    "min_size: [10, 20] aspect_ratio: [1, 2, 0.5] clip: false variance: 0.2 step: 8 offset: 0.25",
    "min_size: 30 aspect_ratio: 2 flip: false variance: 0.1 step_h: 4 step_w: 7 img_size: 99",
    "width: [4, 9] height: [8, 3] clip: false variance: 0.1 offset_h: [0, 1] offset_w: [1, 0.5]",
]
DETECTIONS = [
    "keep_top_k: 20 confidence_threshold: 0.3",
    "keep_top_k: 200 confidence_threshold: 0.7",
    "keep_top_k: 200 confidence_threshold: 0.4 clip: true",
    "keep_top_k: 30",
    "keep_top_k: 7 confidence_threshold: 1",
]


def detector(settings, code="CENTER_SIZE", shares=True, background=0):
    return (
        layer("priors", "PriorBox", "map image", f"prior_box_param {{ {PRIORS[0]} clip: false }}")
        + layer("softmax", "Softmax", "scores", "softmax_param { axis: 2 }")
        + layer("flat", "Flatten", "softmax")
        + layer(
            "found",
            "DetectionOutput",
            "offsets flat priors",
            f"""detection_output_param {{
                num_classes: 3 share_location: {shares} background_label_id: {background}
                code_type: {code} nms_param {{ nms_threshold: 0.45 top_k: 40 }} {settings} }}""",
        )
    )


class LayersTest(OpenCVTest):
    def check(self, cases):
        for type, settings, blobs, *bottoms in cases:
            with self.subTest(type=type, settings=settings, blobs=[blob.shape for blob in blobs]):
                given = {f"x{i}": values for i, values in enumerate(bottoms or [X])}
                text = layer("y", type, " ".join(given), settings)
                self.compare_outputs(text, [("y", blobs)], **given)

    def test_layers_that_mean_what_they_do_in_caffe(self):
        with warnings.catch_warnings(action="error"):
            self.check(LIKE_CAFFE)

    def test_layers_that_opencv_reads_differently(self):
        with self.assertWarnsRegex(UserWarning, "LRN: OpenCV ignores k"):
            self.check(UNLIKE_CAFFE)

    def test_layers_that_only_opencv_takes(self):
        self.check(REFUSED_BY_CAFFE)

    def test_slices(self):
        self.enterContext(warnings.catch_warnings(action="ignore"))
        for settings in "", "axis: 2", "slice_dim: 1 slice_point: 1":
            for read in "a", "a b":
                with self.subTest(settings=settings, read=read):
                    text = layer("cut", "Slice", "x", f"slice_param {{ {settings} }}", "a b")
                    text += "".join(layer(f"{top}2", "AbsVal", top) for top in read.split())
                    self.compare_outputs(text, x=X)

    def test_prior_boxes(self):
        for settings in PRIORS:
            with self.subTest(settings):
                text = layer("y", "PriorBox", "map image", f"prior_box_param {{ {settings} }}")
                self.compare_outputs(text, map=noise(1, 1, 3, 5), image=noise(1, 1, 40, 50))

    def test_protobufs_short_words(self):
        settings = "prior_box_param { min_size: 8.f aspect_ratio: 2 flip: f clip: f variance: .1 }"
        text = layer("y", "PriorBox", "map image", settings)
        self.compare_outputs(text, map=noise(1, 1, 3, 5), image=noise(1, 1, 40, 50))

    def test_detections(self):
        cases = [(settings, {}) for settings in DETECTIONS]
        cases += [(DETECTIONS[0], {"code": "CORNER"}), (DETECTIONS[1], {"background": 2})]
        cases += [(DETECTIONS[1], {"shares": False})]
        for settings, options in cases:
            with self.subTest(settings, **options):
                self.compare_outputs(
                    detector(settings, **options),
                    map=noise(1, 1, 3, 5),
                    image=noise(1, 1, 40, 50),
                    offsets=noise(2, 90 * 4 * (1 if options.get("shares", True) else 3)),
                    scores=noise(2, 90, 3),
                )

    def test_a_scales_only_blob_is_not_its_bias_too(self):
        text = inputs("x") + layer("y", "Scale", "x", "scale_param { bias_term: true }")
        net = load(crema.dnn, text, [("y", [noise(4)])])
        net.setInput(X)
        self.assertRaisesRegex(crema.Error, "needs 2 weight blobs, but has 1", net.forward)

    def test_detections_in_pixels(self):
        settings = """detection_output_param {
            num_classes: 2 share_location: true background_label_id: 0 code_type: CENTER_SIZE
            variance_encoded_in_target: true normalized_bbox: false clip: true keep_top_k: 30
            nms_param { nms_threshold: 0.3 eta: 0.5 } }"""
        corners = 10 * positive(25, 2)
        self.compare_outputs(
            layer("found", "DetectionOutput", "offsets scores priors image", settings),
            offsets=noise(1, 100) / 3,
            scores=noise(1, 50),
            priors=np.hstack([corners, corners + 9]).reshape(1, 1, 100),
            image=noise(1, 1, 25, 30),
        )

    def test_proposals(self):
        for limits in "pre_nms_topn: 50 post_nms_topn: 10", "nms_thresh: 0.3":
            settings = f"proposal_param {{ ratio: [0.5, 1, 2] scale: [1, 3] {limits} }}"
            text = layer("rois", "Proposal", "scores offsets size", settings)
            given = positive(1, 12, 4, 5), noise(1, 24, 4, 5) / 3, np.array([[64, 80, 1]], "f")
            names = "scores", "offsets", "size"

            def script(net, given=given, names=names):
                for name, values in zip(names, given, strict=True):
                    net.setInput(values, name)
                regions, scores = net.forward(None, "rois")
                # OpenCV never writes the rows that it has no region for.
                return regions.shape, scores.shape, regions[:10], scores[:10]

            self.compare(script, inputs(names) + text)

    def test_types_that_opencv_lacks_mean_what_they_do_in_crema(self):
        text = layer("biased", "Bias", "x") + layer(
            "y", "ArgMax", "biased", "argmax_param { axis: 1 }"
        )
        bias = noise(4)
        net = load(crema.dnn, inputs("x") + text, [("biased", [bias])])
        net.setInput(X)
        expected = (X + bias[:, None, None]).argmax(1, keepdims=True)
        np.testing.assert_array_equal(net.forward(), expected)


if __name__ == "__main__":
    unittest.main()
