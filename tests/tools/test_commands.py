"""The commands other than train, and the command line as a whole."""

import gzip
import re
import unittest

from project import IMAGES, NET, NUMBER, SIDE, ProjectTest, idx

TEST = "test --model=net.prototxt --weights=snap_iter_40.caffemodel"


class CommandLine(ProjectTest):
    def test_help_lists_commands_and_their_flags(self):
        overview, _ = self.run_crema("--help", status=0)
        flags = {"train": "solver", "test": "weights", "time": "phase"}
        for command, flag in (flags | {"convert_mnist_data": "backend"}).items():
            self.assertRegex(overview, rf"(?m)^  {command} ")
            self.assertRegex(self.run_crema(command, "--help", status=0)[0], rf"(?m)^  --{flag} ")

    def test_help_sets_long_flags_apart_and_rounds_defaults(self):
        self.assertIn(
            "--include_background ", self.run_crema("create_label_map", "--help", status=0)[0]
        )
        self.assertIn("(default: 0.1)", self.run_crema("calibrate", "--help", status=0)[0])

    def test_version(self):
        self.assertRegex(self.run_crema("--version", status=0)[0], r"^crema version \d+\.\d+\.\d+")

    def test_a_missing_or_unknown_command_fails(self):
        self.assertIn("usage:", self.run_crema(status=1)[1])
        self.assert_refused("trainn", 'did you mean "train"?')

    def test_a_flag_of_another_command_gives_a_warning(self):
        self.assertIn("--iterations has no effect on train", self.train("--iterations=5"))

    def test_glog_variables_are_obeyed(self):
        self.environment["GLOG_minloglevel"] = "2"
        self.assertEqual(self.train(), "")


class Test(ProjectTest):
    def test_repeats_the_scores_of_training(self):
        self.write_solver(test_interval=40, test_iter=3)
        loss = re.findall(rf"Test net output #1: loss = ({NUMBER})", self.train())[-1]
        self.assert_lines(
            self.log_of(*TEST.split(), "--iterations=3"),
            "Batch 2, accuracy = 1",
            "Batch 2, loss = {}",
            f"Loss: {loss}",
            "accuracy = 1",
            f"loss = {loss} (* 1 = {loss} loss)",
        )

    def test_refuses_to_score_untrained_layers(self):
        self.train()
        (self.root / "net.prototxt").write_text(NET.replace('name: "fc"', 'name: "head"'))
        self.assert_refused(TEST, 'has no weights for these layers: "head"')

    def test_refuses_bad_flags(self):
        self.assert_refused("test --model=net.prototxt", "--weights is missing")
        self.assert_refused(f"{TEST} --iterations=-1", "--iterations must")
        self.assert_refused(TEST, "snap_iter_40.caffemodel: cannot open")


class Time(ProjectTest):
    def time(self, *flags):
        return self.log_of("time", "--model=net.prototxt", "--iterations=2", *flags)

    def test_reports_each_step_and_the_totals(self):
        log = self.time()
        self.assertRegex(log, rf"(?m)^ conv\+relu\tforward: {NUMBER} ms\..*GFLOP/s$")
        self.assert_lines(log, "      loss\tforward: {} ms.", "      loss\tbackward: {} ms.")
        self.assert_lines(
            log,
            "Average Forward pass: {} ms.",
            "Average Backward pass: {} ms.",
            "Average Forward-Backward: {} ms.",
            "Total Time: {} ms.",
        )

    def test_the_plain_path_times_each_layer(self):
        log = self.time("--optimize=false", "--phase=TEST")
        names = re.findall(r"(\S+)\tforward", log)
        self.assertEqual(names, ["data", "conv", "relu", "fc", "accuracy", "loss"])
        self.assert_lines(log, "Average Backward pass: 0 ms.")

    def test_keep_ties_drops_winograd_and_nothing_else(self):
        (self.root / "net.prototxt").write_text("""
            input: "x" input_shape { dim: [8, 64, 28, 28] }
            layer { name: "conv" type: "Convolution" bottom: "x" top: "y"
                    convolution_param { num_output: 64 kernel_size: 3 } }
            layer { name: "relu" type: "ReLU" bottom: "y" top: "y" }""")
        self.assertRegex(self.time("--phase=TEST"), r"conv\+relu.*winograd")
        self.assertRegex(self.time("--phase=TEST", "--keep_ties"), r"conv\+relu.*gemm")

    def test_refuses_an_unknown_phase(self):
        self.assert_refused("time net.prototxt --phase=test", "must be TRAIN, TEST or RUN")


class StandardOutput(ProjectTest):
    def test_a_failed_write_is_a_failure(self):
        read_only = self.enterContext((self.root / "labels").open())
        for command in ("draw net.prototxt", "describe net.prototxt", "--help", "--version"):
            self.assert_refused(command, "cannot write to standard output", stdout=read_only)


class ConvertMnistData(ProjectTest):
    def test_keys_and_records_are_caffes(self):
        last_image = self.read("images")[-SIDE * SIDE :]
        datum = bytes([8, 1, 16, SIDE, 24, SIDE, 34, SIDE * SIDE]) + last_image + bytes([40, 1])
        self.assertIn(b"00000011" + datum, self.read("db/data.mdb"))

    def test_gzipped_files_give_the_same_database(self):
        for name in ("images", "labels"):
            (self.root / f"{name}.gz").write_bytes(gzip.compress(self.read(name)))
        self.log_of("convert_mnist_data", "images.gz", "labels.gz", "new/folder/db")
        self.assertEqual(self.read("new/folder/db/data.mdb"), self.read("db/data.mdb"))

    def test_bad_images_leave_no_database(self):
        images = self.read("images")
        packed = gzip.compress(images)
        for content, complaint in (
            (b"", "damaged or cut short"),
            (images[:-1], "damaged or cut short"),
            (images + b"x", "longer than its header says"),
            (packed[:-4], "damaged or cut short"),
            (packed[:-8] + bytes(8), "damaged or cut short"),
            (self.read("labels"), "is not an IDX file of images"),
            (idx((1, 1, 1), [0]), f"has 1 images, but labels has {IMAGES} labels"),
        ):
            with self.subTest(complaint, size=len(content)):
                (self.root / "bad").write_bytes(content)
                before = self.files("*")
                self.assert_refused("convert_mnist_data bad labels out", complaint)
                self.assertEqual(self.files("*"), before)

    def test_refuses_bad_arguments(self):
        self.assert_refused("convert_mnist_data images labels", "usage:")
        self.assert_refused("convert_mnist_data images labels db", "exists already")
        self.assert_refused("convert_mnist_data images labels out --backend=sqlite", "be lmdb")


if __name__ == "__main__":
    unittest.main()
