"""classify.py and the other scripts that people call by name."""

import contextlib
import csv
import subprocess
import sys
import unittest
from pathlib import Path

import caffe
import cv2
import numpy as np
import pandas

from image_scenarios import WINDOWS, save_classifier, write_image
from project import NET, ProjectTest

SCRIPTS = Path(__file__).resolve().parents[2] / "python/scripts"
NET_FLAGS = "--model_def net.prototxt --pretrained_model net.caffemodel"
# It crosses New Year, and has a second test net, a line of a layer's, and a loss that diverges.
LOG = """\
I1231 23:59:50.000000 7 net.cpp:1] Network initialization done.
I1231 23:59:58.000000 7 solver.cpp:1] Solving tiny
I1231 23:59:58.500000 7 solver.cpp:1] Iteration 0, Testing net (#0)
I1231 23:59:59.000000 7 solver.cpp:1]     Test net output #0: loss = 2.5 (* 1 = 2.5 loss)
I1231 23:59:59.100000 7 solver.cpp:1]     Test net output #1: top/1 = 0.125
I1231 23:59:59.200000 7 solver.cpp:1] Iteration 0 (0 iter/s, 0.1s/10 iters), loss = 3
I1231 23:59:59.250000 7 solver.cpp:1]     Train net output #0: loss = 1.5 (* 2 = 3 loss)
I1231 23:59:59.300000 7 sgd_solver.cpp:1] Iteration 0, lr = 0.01
Iteration 99 of my own loop
I0101 00:00:01.000000 7 solver.cpp:1] Iteration 10, Testing net (#0)
I0101 00:00:02.000000 7 solver.cpp:1]     Test net output #0: loss = 1e-05 (* 1 = 1e-05 loss)
I0101 00:00:02.000000 7 solver.cpp:1]     Test net output #1: top/1 = 0.75
I0101 00:00:02.500000 7 solver.cpp:1] Iteration 10, Testing net (#1)
I0101 00:00:03.000000 7 solver.cpp:1]     Test net output #0: other = 4
I0101 00:00:04.000000 7 solver.cpp:1] Iteration 10 (2 iter/s, 5s/10 iters), loss = -nan
I0101 00:00:04.000000 7 solver.cpp:1]     Train net output #0: loss = -nan (* 2 = -nan loss)
I0101 00:00:04.000000 7 sgd_solver.cpp:1] Iteration 10, lr = 0.001
"""


class ScriptTest(ProjectTest):
    def setUp(self):
        super().setUp()
        self.enterContext(contextlib.chdir(self.root))
        self.environment.pop("CAFFE_ROOT", None)

    def script(self, command, status=0, python_flags=()):
        """The last line of stderr."""
        name, *arguments = command.split()
        words = [sys.executable, "-B", *python_flags, SCRIPTS / name, *arguments]
        done = subprocess.run(words, env=self.environment, capture_output=True, text=True)
        self.assertEqual(done.returncode, status, done.stderr)
        self.assertNotIn("Traceback", done.stderr)
        return done.stderr.strip().rpartition("\n")[2]

    def assert_fails(self, command, complaint, **options):
        self.assertIn(complaint, self.script(command, status=1, **options))


class NetScriptsTest(ScriptTest):
    def test_classify(self):
        files = save_classifier()
        Path("photos").mkdir()
        images = [caffe.io.load_image(write_image(f"photos/{i}.ppm", i)) for i in range(3)]
        np.save("images.npy", images)
        mean = np.array([100.0, 110, 120])
        np.save("mean.npy", mean)
        net = caffe.Classifier(*files, (10, 9), mean, 0.01, 255, (2, 1, 0))
        command = (
            f"classify.py {NET_FLAGS} --images_dim 10,9 --mean_file mean.npy --input_scale .01"
        )
        for arguments, want in (
            ("photos out --ext ppm", net.predict(images)),
            ("images.npy out --center_only", net.predict(images, oversample=False)),
            ("photos/1.ppm out", net.predict(images[1:2])),
        ):
            self.script(f"{command} {arguments}")
            np.testing.assert_allclose(np.load("out.npy"), want, rtol=1e-5)
        self.assert_fails(f"{command} photos out", "photos: has no .jpg files")
        self.assert_fails(f"{command} mean.npy out", "mean.npy: (3,) is not (images,")
        self.assert_fails(f"{command} images.npy out --images_dim 7,9", "at least 8,8")
        self.assert_fails("classify.py images.npy out", "bvlc_reference_caffenet/deploy.prototxt")

    def test_detect(self):
        files = save_classifier()
        images = [
            (write_image("a.ppm", 1), WINDOWS[[0, 2]]),
            (write_image("b.ppm", 2), WINDOWS[1:2]),
        ]
        mean = np.array([104.00698793, 116.66876762, 122.67891434])
        found = caffe.Detector(*files, mean, 0.01, 255, (2, 1, 0), 1).detect_windows(images)
        want = [each["prediction"] for each in found]
        header = "filename, xmin, ymin, xmax, ymax\r\n"
        rows = "a.ppm,4,3,9,11\r\nb.ppm,0,0,15.0,6\r\n\r\na.ppm,8,9,16,20\r\n"
        Path("in.csv").write_text(header + rows, encoding="utf-8-sig")
        command = f"detect.py {NET_FLAGS} --input_scale .01 --context_pad 1 --crop_mode list in.csv"

        self.script(f"{command} out.h5")
        self.script(f"{command} out.csv")
        stored, text = pandas.read_hdf("out.h5", "df"), pandas.read_csv("out.csv", index_col=0)
        for table in stored, text:
            self.assertEqual(list(table.index), ["a.ppm", "a.ppm", "b.ppm"])
            corners = table[["ymin", "xmin", "ymax", "xmax"]]
            np.testing.assert_array_equal(corners, WINDOWS[[0, 2, 1]])
        np.testing.assert_allclose(np.stack(stored["prediction"]), want, rtol=1e-5)
        np.testing.assert_allclose(text[["class0", "class1", "class2"]], want, rtol=1e-5)

        for table, complaint in (
            (rows, "in.csv:1: the header must have"),
            (header + "a.ppm,1,2,3\n", "in.csv:2: has 4 values"),
            (header + "a.ppm,0.1,0.1,0.5,0.5\n", "in.csv:2: the corners must be whole"),
            (header, "in.csv: gives no windows"),
        ):
            Path("in.csv").write_text(table)
            self.assert_fails(f"{command} out.csv", complaint)

    def test_draw_net(self):
        self.script("draw_net.py net.prototxt net.png")
        height, width, _ = cv2.imread("net.png").shape
        self.assertGreater(width, height)
        old = 'layers { name: "größe" type: RELU bottom: "x" top: "y" include { phase: TEST } }'
        Path("old").write_text(old + old.replace("größe", "b").replace("TEST", "TRAIN"), "utf-16")
        self.script("draw_net.py old old.svg --rankdir TB --phase TEST")
        self.assertIn(">größe (ReLU)<", self.read("old.svg").decode())
        self.assertNotIn(">b (ReLU)<", self.read("old.svg").decode())
        Path("net.prototxt").write_text(NET.replace("num_output", "num_ouptut"))
        self.assert_fails("draw_net.py net.prototxt net.png", 'net.prototxt:5: layer "conv"')

    def test_each_says_which_package_it_lacks(self):
        bare = {"python_flags": ["-S", "-E"]}
        for name in "classify.py", "detect.py", "draw_net.py":
            self.assert_fails(f"{name} in out", "needs crema's `caffe` package", **bare)
        self.assert_fails("plot_training_log.py 0 a.png a.log", "install matplotlib", **bare)


class LogScriptsTest(ScriptTest):
    def test_parse_log(self):
        for text, encoding in (
            (LOG, "utf-8"),
            (LOG.replace("\n", "\r\n"), "utf-16"),
            (LOG.replace("I1231", "I20251231").replace("I0101", "I20260101"), "utf-8-sig"),
        ):
            Path("run.log").write_text(text, encoding)
            self.script("parse_log.py run.log tables --delimiter=;", python_flags=["-S", "-E"])
            self.assertEqual(
                self.read("tables/run.log.train").decode().splitlines(),
                ["NumIters;Seconds;LearningRate;loss", "0.0;1.25;0.01;1.5", "10.0;6.0;0.01;nan"],
            )
            self.assertEqual(
                self.read("tables/run.log.test").decode().splitlines(),
                [
                    "NumIters;Seconds;LearningRate;loss;top/1;other",
                    "0.0;1.0;0.01;2.5;0.125;",
                    "10.0;4.0;0.01;1e-05;0.75;",
                    "10.0;5.0;0.01;;;4.0",
                ],
            )
        self.assert_fails("parse_log.py net.prototxt .", "net.prototxt: has no outputs")
        self.assert_fails("parse_log.py absent .", "absent")
        Path("run.log").write_text(LOG.replace("I0101", "I1301"))
        self.assert_fails("parse_log.py run.log .", "run.log:10: month")

    def test_parse_log_reads_the_commands_log(self):
        self.write_solver(display=10, test_interval=20, test_iter=3)
        Path("run.log").write_text(self.run_crema("train", "solver.prototxt", status=0)[1])
        self.script("parse_log.py run.log .")
        train, test = (
            list(csv.DictReader(self.read(f"run.log.{kind}").decode().splitlines()))
            for kind in ("train", "test")
        )
        self.assertEqual([row["NumIters"] for row in train], ["0.0", "10.0", "20.0", "30.0"])
        self.assertEqual({row["LearningRate"] for row in train + test}, {"0.05"})
        self.assertEqual([test[-1]["NumIters"], test[-1]["accuracy"]], ["40.0", "1.0"])

    def test_plot_training_log(self):
        for name in "run.log", "_$x^$.log":
            Path(name).write_text(LOG)
        Path("matplotlibrc").write_text("svg.fonttype: none")
        self.script("plot_training_log.py 0 chart.png run.log")
        self.assertEqual(cv2.imread("chart.png").shape, (480, 640, 3))
        np.testing.assert_array_equal(
            np.loadtxt("run.log.test"), [[0, 0.5, 0.125, 2.5], [10, 3, 0.75, 1e-5]]
        )
        np.testing.assert_array_equal(
            np.loadtxt("run.log.train"), [[0, 1.2, 3, 0.01], [10, 6, np.nan, 0.001]]
        )
        self.script("plot_training_log.py 5 chart.svg run.log _$x^$.log")
        for text in "Train learning rate vs. Seconds", "run", "_$x^$":
            self.assertIn(f">{text}<", self.read("chart.svg").decode())
        self.assert_fails("plot_training_log.py 2 chart.png net.prototxt", "has no test loss")


if __name__ == "__main__":
    unittest.main()
