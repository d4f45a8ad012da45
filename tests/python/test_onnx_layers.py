"""The layers for sequences, sampling and selection in ONNX Runtime, against crema itself."""

import unittest

import crema
import numpy as np

from exported_nets import ExportTest, operators, run_by_name
from single_layers import layer

SIZE = 3
RECURRENT = f"recurrent_param {{ num_output: {SIZE} }}"
WITH_GRID_SAMPLE = (16, 18, 21)


class SequenceTest(ExportTest):
    def sequence(self, steps, streams):
        """Sequences start at random steps, and one cont is a fraction."""
        cont = (self.noise(steps, streams) > -0.4).astype(np.float32)
        cont[-1, -1] = 0.5
        return [self.noise(steps, streams, 4), cont]

    def test_sequences_start_at_any_step(self):
        for kind, settings in (
            ("LSTM", RECURRENT),
            ("RNN", RECURRENT),
            ("Lstm", f"lstm_param {{ num_output: {SIZE} }}"),
        ):
            with self.subTest(kind):
                layers = layer(kind, settings, "x0 x1")
                self.assert_matches(layers, self.sequence(5, 2), self.sequence(7, 3))

    def test_a_static_input_and_an_exposed_state(self):
        exposed = f"recurrent_param {{ num_output: {SIZE} expose_hidden: true }}"
        static, h, c = self.noise(2, 3, 2), self.noise(1, 2, SIZE), self.noise(1, 2, SIZE)
        for layers, more in (
            (layer("LSTM", RECURRENT, "x0 x1 x2"), [static]),
            (layer("LSTM", exposed, "x0 x1 x2 x3", "y h c"), [h, c]),
            (layer("LSTM", exposed, "x0 x1 x2 x3 x4", "y h c"), [static, h, c]),
            (layer("RNN", exposed, "x0 x1 x2 x3", "y h"), [static, h]),
        ):
            with self.subTest(layers):
                self.assert_matches(layers, self.sequence(5, 2) + more, self.sequence(2, 2) + more)

    def test_the_caller_carries_the_state_from_run_to_run(self):
        self.write(layer("LSTM", RECURRENT, "x0 x1"), self.sequence(1, 2))
        exported, own = self.exported(), crema.Session(crema.Network(self.model, self.weights))
        state = {}
        for _ in range(3):
            inputs = {"x0": self.noise(1, 2, 4), "x1": np.ones((1, 2), np.float32)}
            got = run_by_name(exported, inputs | state)
            np.testing.assert_allclose(got["y"], own.run(inputs)["y"], atol=1e-5)
            state = {"y/h_0": got["y/h_T"], "y/c_0": got["y/c_T"]}

    def test_sequences_that_start_with_the_batch_are_one_operator(self):
        block = "continuation_indicator_param { time_step: 5 batch_size: 2 }"
        cont = layer("ContinuationIndicator", block, "", "cont")
        for kind in ("LSTM", "RNN"):
            with self.subTest(kind):
                self.assert_matches(cont + layer(kind, RECURRENT, "x0 cont"), [self.noise(5, 2, 4)])
                self.assertIn(kind, operators(self.root / "net.onnx"))
                self.assertEqual(self.exported().get_inputs()[0].shape, [5, 2, 4])

    def test_lstm_unit(self):
        arrays = [self.noise(1, 3, SIZE), self.noise(1, 3, 4 * SIZE), [[1, 0, 0.5]]]
        arrays[0][0, 1] = np.nan
        outputs = self.assert_matches(layer("LSTMUnit", "", "x0 x1 x2", "c h"), arrays)
        self.assertTrue(np.isfinite(outputs["h"]).all())

    def test_greedy_decoding(self):
        for settings in ("", "blank_index: -1", "blank_index: 1 ctc_merge_repeated: false"):
            with self.subTest(settings):
                layers = layer("CTCGreedyDecoder", f"ctc_decoder_param {{ {settings} }}")
                self.assert_matches(layers, [self.noise(9, 4, 3).round()], [self.noise(40, 4, 3)])


class SamplingTest(ExportTest):
    def test_flow_warp(self):
        for fill in ("ZERO", "NOT_A_NUMBER"):
            self.assert_matches(
                layer("FlowWarp", f"flow_warp_param {{ fill_value: {fill} }}", "x0 x1"),
                [self.noise(2, 3, 5, 6), 2 * self.noise(2, 2, 5, 6)],
                [self.noise(1, 3, 7, 4), self.noise(1, 2, 7, 4).round()],
                opsets=WITH_GRID_SAMPLE,
            )

    def test_spatial_transformer(self):
        diagonal, shifts = "theta_1_2: 0.1 theta_2_1: -0.2", "theta_1_3: 0.3 theta_2_3: 0"
        for settings, learned in (
            ("", 6),
            (f"output_H: 3 {diagonal}", 4),
            (f"output_H: 3 output_W: 4 {diagonal} {shifts} theta_1_1: 1.2 theta_2_2: 0.7", 0),
        ):
            with self.subTest(settings):
                count = 2 if learned else 1
                bottoms = " ".join(["x0", "x1"][:count])
                self.assert_matches(
                    layer("SpatialTransformer", f"st_param {{ {settings} }}", bottoms),
                    [self.noise(2, 3, 5, 6), self.noise(2, learned)][:count],
                    [self.noise(3, 3, 8, 4), self.noise(3, learned)][:count],
                    opsets=WITH_GRID_SAMPLE,
                )

    def test_deformable_convolution(self):
        for window, more, offsets in (
            ("kernel_size: 3 pad: 1", "deformable_group: 1", 18),
            (
                "kernel_h: 2 kernel_w: 3 stride_h: 2 stride_w: 1 dilation: 2",
                "group: 2 deformable_group: 2 bias_term: false",
                24,
            ),
        ):
            with self.subTest(window):
                plain = f"convolution_param {{ num_output: {offsets} {window} }}"
                block = f"deformable_convolution_param {{ num_output: 6 {window} {more} }}"
                self.assert_matches(
                    layer("Convolution", plain, "x0", "offsets")
                    + layer("DeformableConvolution", block, "x0 offsets"),
                    [self.noise(2, 4, 6, 7)],
                    [self.noise(1, 4, 8, 5)],
                    opsets=WITH_GRID_SAMPLE,
                )

    def test_an_opset_with_no_grid_sample_is_refused(self):
        self.write(layer("FlowWarp", "", "x0 x0"), [self.noise(1, 2, 3, 3)])
        self.assert_refused('layer "y": has no ONNX form in opset 13; give --opset=16 or later')

    def test_correlation(self):
        for settings in (
            "kernel_size: 1 max_displacement: 2 pad: 2",
            "kernel_size: 3 max_displacement: 3 pad: 1 stride_1: 2 stride_2: 2"
            " correlation_type: SUBTRACT",
        ):
            with self.subTest(settings):
                layers = layer("Correlation", f"correlation_param {{ {settings} }}", "x0 x1")
                self.assert_matches(layers, self.noise(2, 2, 3, 9, 10), self.noise(2, 1, 3, 12, 8))


class SelectionTest(ExportTest):
    def test_pyramid_pooling(self):
        for kind in ("MAX", "AVE", "STOCHASTIC"):
            for height in (1, 3):
                with self.subTest(kind, height=height):
                    layers = layer("SPP", f"spp_param {{ pyramid_height: {height} pool: {kind} }}")
                    images = np.abs(self.noise(5, 3, 11, 13))
                    self.assert_matches(layers, [images[:2]], [images[2:]], opsets=(11, 21))

    def test_filter(self):
        layers = layer("Filter", "", "x0 x1 x2", "a b") + layer("Reverse", "", "a")
        self.assert_matches(
            layers,
            [self.noise(4, 2, 3), self.noise(4), [1, 0, -0.5, 0]],
            [self.noise(3, 2, 3), self.noise(3), [1, 1, 1]],
        )

    def test_constant_dummy_data(self):
        block = "dummy_data_param { shape { dim: 3 } data_filler { value: 2.5 } }"
        layers = layer("DummyData", block, "", "d") + layer("Scale", "", "x0 d")
        self.assert_matches(layers, [self.noise(2, 3)], [self.noise(5, 3)])


if __name__ == "__main__":
    unittest.main()
