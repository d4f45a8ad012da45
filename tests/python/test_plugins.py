"""Layers and programs that were written for Caffe, against what Caffe made of the same sources."""

import json
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

import caffe
import crema
import numpy as np

import plugin_scenario as scenario
from project import CREMA, ProjectTest

PROGRAMS = Path(os.environ.get("CREMA_BUILD", "build")).resolve() / "tests/plugins"
PLUGIN = PROGRAMS / "libfork_layers.so"
RECORDED = json.loads(scenario.RECORDED.read_text())
TRAIN = f"train solver.prototxt --plugin={PLUGIN}"
crema.load_plugin(PLUGIN)


def assert_as_in_caffe(name, got):
    np.testing.assert_allclose(got, RECORDED[name], rtol=1e-4, atol=1e-5, err_msg=name)


class PluginTest(ProjectTest):
    def setUp(self):
        super().setUp()
        scenario.write_files(self.root)
        self.addCleanup(os.chdir, Path.cwd())
        os.chdir(self.root)

    def write_records(self, backend="lmdb"):
        subprocess.run(
            [PROGRAMS / "write_records", backend, "records", *scenario.IMAGES], check=True
        )

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        self.assertIn(old, text)
        (self.root / name).write_text(text.replace(old, new))

    def test_the_command_and_the_programs_give_caffes_numbers(self):
        environment = self.environment | {"CREMA_PLUGINS": str(PLUGIN)}
        for name, got in scenario.play(self.root, [CREMA, "train"], PROGRAMS, environment).items():
            assert_as_in_caffe(name, got)

    def test_they_train_alike_with_every_option(self):
        self.write_records("leveldb")
        for option in ("--optimize=false", "--precision=fp64", "--threads=1"):
            with self.subTest(option):
                log = self.log_of(*TRAIN.split(), "--weights=start.caffemodel", option)
                self.assertNotIn("no effect", log)
                net = caffe.Net("train.prototxt", scenario.TRAINED, caffe.TEST)
                values = [blob.data.ravel() for blobs in net.params.values() for blob in blobs]
                assert_as_in_caffe("weights", np.concatenate(values))

    def test_they_train_on_the_nets_own_blobs_in_pycaffe(self):
        self.write_records()
        solver = caffe.SGDSolver("solver.prototxt")
        solver.net.copy_from("start.caffemodel")
        solver.solve()
        assert_as_in_caffe("weights", scenario.weights_in(self.root / scenario.TRAINED))
        self.assertEqual(solver.net.layer_dict["stretch"].type, "Stretch")

    def test_force_backward_spares_the_labels(self):
        self.write_records()
        self.edit(
            "train.prototxt", 'layer { name: "data"', 'force_backward: true layer { name: "data"'
        )
        net = caffe.Net("train.prototxt", "start.caffemodel", caffe.TRAIN)
        net.forward()
        net.backward()
        self.assertGreater(np.abs(net.blobs["data"].diff).sum(), 0)

    def test_the_seed_decides_what_a_layer_draws(self):
        self.write_records()

        def weights_from(seed):
            (self.root / "solver.prototxt").write_text(f"{scenario.SOLVER} random_seed: {seed}")
            self.log_of(*TRAIN.split())
            return self.read(scenario.TRAINED)

        self.edit("train.prototxt", "scale: 0.02", "scale: 0.02 mirror: true")
        self.assertEqual(weights_from(1), weights_from(1))
        self.assertNotEqual(weights_from(1), weights_from(2))

    def test_the_rest_of_the_net_stays_fused(self):
        self.write_records()
        # In training, the last activation before a user's layer keeps a step of its own.
        pool = (
            'layer { type: "Pooling" bottom: "conv" top: "conv" pooling_param { kernel_size: 1 } }'
        )
        self.edit("train.prototxt", 'layer { name: "columns"', pool + 'layer { name: "columns"')
        table = self.run_crema(
            "time", "train.prototxt", f"--plugin={PLUGIN}", "--iterations=1", status=0
        )
        self.assertIn("conv+relu", "".join(table))

    def test_describe_needs_no_data(self):
        table, _ = self.run_crema("describe", "train.prototxt", f"--plugin={PLUGIN}", status=0)
        self.assertIn("SmoothedEntropy", table)

    def test_a_failed_check_names_the_layer_the_plugin_and_the_source(self):
        self.write_records()
        self.edit("train.prototxt", "0.3, 0]", "0.3]")
        complaint = (
            rf'train.prototxt:9: layer "stretch": {PLUGIN}: stretch_layer.cc:\d+: .*\(3 vs. 4\)'
        )
        self.assertRegex(self.run_crema(*TRAIN.split(), status=1)[1], complaint)
        with self.assertRaisesRegex(RuntimeError, complaint):
            caffe.Net("train.prototxt", caffe.TRAIN)

    def test_a_failure_on_a_layers_thread_is_the_layers(self):
        self.write_records()
        self.edit("train.prototxt", "[120, 130, 110]", "[120, 130]")
        self.assert_refused(TRAIN, f'layer "data": {PLUGIN}: mean_value is given 2 times')

    def test_its_fields_are_checked_by_its_own_schema(self):
        self.edit("train.prototxt", "sign: MINUS", "sing: MINUS")
        self.assert_refused(
            TRAIN, 'train.prototxt:9: layer "stretch": StretchParameter has no field "sing"'
        )

    def test_its_fields_are_refused_in_a_built_in_layer(self):
        self.edit("train.prototxt", 'type: "Stretch"', 'type: "TanH"')
        self.assert_refused(TRAIN, "stretch_param")

    def test_a_plugin_of_another_version_is_named(self):
        old = re.sub(rb"\d(\.\d\.\d\+[0-9a-f]{8}\0)", rb"7\1", PLUGIN.read_bytes())
        (self.root / "old.so").write_bytes(old)
        self.assert_refused(
            "train solver.prototxt --plugin=old.so", "old.so were built for crema 7."
        )
        done = subprocess.run(
            [sys.executable, "-c", "import caffe; caffe.Net('train.prototxt', caffe.TRAIN)"],
            env=self.environment | {"CREMA_PLUGINS": "old.so"},
            capture_output=True,
            text=True,
        )
        self.assertIn("CREMA_PLUGINS: old.so: ", done.stderr)


if __name__ == "__main__":
    unittest.main()
