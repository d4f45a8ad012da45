"""The crema module."""

import threading
import unittest
from concurrent.futures import ThreadPoolExecutor

import caffe
import crema
import numpy as np

from project import ProjectTest

SCALING = """
layer { name: "x" type: "Input" top: "x" input_param { shape { dim: 1 dim: 2 } } }
layer { name: "half" type: "Power" bottom: "x" top: "half" power_param { scale: 0.5 } }
layer { name: "y" type: "AbsVal" bottom: "half" top: "y" }
"""
MEETING = threading.Barrier(2, timeout=30)


class Meet(caffe.Layer):
    def reshape(self, bottom, top):
        top[0].reshape(1)

    def forward(self, bottom, top):
        top[0].data[...] = MEETING.wait()


class ModuleTest(ProjectTest):
    def test_a_session_takes_any_array_and_returns_copies(self):
        network = crema.Network.from_memory(SCALING, options=crema.Options(keep=["half"]))
        self.assertEqual(
            [network.inputs, network.outputs, network.shape("y")], [["x"], ["y"], (1, 2)]
        )
        session = crema.Session(network)
        first = session.run({"x": np.arange(-6, 0).reshape(2, 3).T})
        session.run({"x": [[1.0]]})
        self.assertEqual(first["y"].tolist(), [[3, 1.5], [2.5, 1], [2, 0.5]])
        self.assertEqual(first["half"][0, 0], -3)
        with self.assertRaisesRegex(crema.Error, "inputs are"):
            session.run({})
        with self.assertRaisesRegex(crema.Error, "prototxt:1: "):
            crema.Network.from_memory(b"layer { type: '\xff' }")

    def test_keep_ties_leaves_a_flat_image_flat(self):
        net = """
            input: "x" input_shape { dim: [1, 64, 28, 28] }
            layer { name: "y" type: "Convolution" bottom: "x" top: "y" convolution_param {
                    num_output: 64 kernel_size: 3 weight_filler { type: "xavier" } } }"""
        model, weights = self.root / "flat.prototxt", self.root / "flat.caffemodel"
        model.write_text(net)
        caffe.Net(model, caffe.TEST).save(weights)
        network = crema.Network(model, weights, crema.Options(keep_ties=True))
        y = crema.Session(network).run({"x": np.full((1, 64, 28, 28), 0.7)})["y"]
        self.assertEqual(np.ptp(y, axis=(2, 3)).max(), 0)

    def test_sessions_run_at_once(self):
        layer = (
            'layer { type: "Python" top: "y" python_param { module: "__main__" layer: "Meet" } }'
        )
        network = crema.Network.from_memory(layer)
        with ThreadPoolExecutor(2) as pool:
            results = pool.map(lambda _: crema.Session(network).run({})["y"][0], range(2))
        self.assertEqual(sorted(results), [0, 1])

    def test_other_threads_run_while_a_trainer_does(self):
        self.write_solver(max_iter=10**9, snapshot_prefix=f'"{self.root}/snap"')
        trainer = crema.Trainer(self.root / "solver.prototxt")
        threading.Timer(0.05, trainer.stop).start()
        self.assertFalse(trainer.solve())
        self.assertEqual(self.files("*.caffemodel"), [f"snap_iter_{trainer.iteration}.caffemodel"])

    def test_a_trainer_gives_the_commands_weights(self):
        self.write_solver(test_interval=20, test_iter=3)
        self.train()
        trainer, heard = crema.Trainer(self.root / "solver.prototxt"), []
        trainer.step(40, on_test=lambda iteration, _, scores: heard.append((iteration, *scores)))
        self.assertEqual(heard, [(0, "accuracy", "loss"), (20, "accuracy", "loss")])
        self.assertAlmostEqual(trainer.loss, float(trainer.get("loss")))
        trainer.save_weights(self.root / "own.caffemodel")
        self.assertEqual(self.read("own.caffemodel"), self.read("snap_iter_40.caffemodel"))
        with self.assertRaises(ZeroDivisionError):
            trainer.step(on_step=lambda *_: 1 / 0)


if __name__ == "__main__":
    unittest.main()
