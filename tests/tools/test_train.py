"""crema train: its log, flags, signals and progress bar."""

import contextlib
import os
import pty
import re
import resource
import signal
import termios
import unittest

from project import NET, NUMBER, TIMEOUT_SECONDS, ProjectTest

TRAIN = "train --solver=solver.prototxt"
FOREVER = 10**9


def losses(log):
    return [float(loss) for loss in re.findall(rf", loss = ({NUMBER})", log)]


class Train(ProjectTest):
    def test_learns_and_logs_as_caffe_does(self):
        self.write_solver(display=40, test_interval=40, test_iter=3)
        log = self.train()
        self.assert_lines(log, "Top shape: 4 1 4 4 (64)", "Top shape: 4 (4)")
        self.assert_lines(
            log,
            "Solving tiny",
            "Learning Rate Policy: fixed",
            "Iteration 0, Testing net (#0)",
            "    Test net output #0: accuracy = {}",
            "    Test net output #1: loss = {} (* 1 = {} loss)",
            "Iteration 0 (0 iter/s, {}s/40 iters), loss = {}",
            "    Train net output #0: loss = {} (* 1 = {} loss)",
            "Iteration 0, lr = 0.05",
            "Snapshotting to binary proto file snap_iter_40.caffemodel",
            "Snapshotting solver state to binary proto file snap_iter_40.solverstate",
            "Iteration 40, loss = {}",
            "Iteration 40, Testing net (#0)",
            "    Test net output #0: accuracy = 1",
            "    Test net output #1: loss = {} (* 1 = {} loss)",
            "Optimization Done.",
            "Optimization Done.",
        )

    def test_logs_a_step_of_the_rate_before_the_rate(self):
        self.write_solver(display=10, lr_policy='"multistep"', stepvalue=10, gamma=0.1)
        self.assert_lines(
            self.train(), "MultiStep Status: Iteration 10, step = 1", "Iteration 10, lr = 0.005"
        )

    def test_every_way_to_compute_gives_the_same_losses(self):
        self.write_solver(display=1, max_iter=10)
        want = losses(self.train())
        self.assertEqual(len(want), 11)
        for flag in ("--optimize=false", "--precision=fp64", "--threads=1", "--threads=3"):
            for ours, theirs in zip(losses(self.train(flag)), want, strict=True):
                self.assertAlmostEqual(ours, theirs, delta=1e-4, msg=flag)

    def test_takes_the_solver_in_any_spelling(self):
        for command in ("train solver.prototxt", "-solver solver.prototxt train"):
            self.assertIn("Optimization Done.", self.log_of(*command.split()))

    def test_stage_and_level_select_layers(self):
        self.write_solver(display=40)
        self.assertNotIn("accuracy", self.train("--stage=watched"))
        self.assertIn("output #0: accuracy", self.train("--stage=other,watched", "--level=1"))

    def test_resuming_repeats_an_unbroken_run(self):
        self.write_solver(snapshot=7, display=1)
        self.train()
        unbroken = self.read("snap_iter_40.caffemodel")
        (self.root / "snap_iter_40.caffemodel").unlink()
        log = self.train("--snapshot=snap_iter_7.solverstate")
        self.assertEqual(re.search(r"Iteration (\d+)", log)[1], "7")
        self.assertEqual(self.read("snap_iter_40.caffemodel"), unbroken)

    def test_fine_tuning_starts_at_iteration_zero_from_the_weights(self):
        self.write_solver(display=40)
        first, trained = losses(self.train())
        log = self.train("--weights=snap_iter_40.caffemodel")
        self.assert_lines(log, "Finetuning from snap_iter_40.caffemodel")
        self.assertLess(losses(log)[0], first / 10)
        self.assertLess(losses(log)[1], trained)

    def test_a_solver_that_asks_for_an_absent_gpu_trains_on_the_cpu(self):
        self.write_solver(solver_mode="GPU", device_id=999)
        self.assertIn("solver.prototxt:8: training on the CPU instead", self.train())

    def test_debug_info_logs_each_blob_at_displays_and_changes_nothing(self):
        self.write_solver(display=20)
        plain = re.findall(rf"loss = ({NUMBER})", self.train())
        self.write_solver(display=20, debug_info="true")
        log = self.train()
        self.assertEqual(log.count("[Backward] All net params (data, diff): L1 norm = ("), 2)
        self.assert_lines(
            log,
            "    [Forward] Layer conv, top blob conv data: {}",
            "    [Forward] Layer conv, param blob 0 data: {}",
        )
        self.assert_lines(log, "    [Backward] Layer fc, bottom blob conv diff: {}")
        for got, want in zip(re.findall(rf"loss = ({NUMBER})", log), plain, strict=True):
            self.assertAlmostEqual(float(got), float(want), places=4)

    def test_refuses_bad_flags(self):
        self.assert_refused("train", "--solver is missing")
        self.assert_refused("train absent.prototxt", "absent.prototxt: cannot open")
        self.assert_refused(f"{TRAIN} extra", 'unexpected argument "extra"')
        self.assert_refused(f"{TRAIN} --wieghts=x", "wieghts")
        self.assert_refused(f"{TRAIN} --weights=a --snapshot=b", "only one of them")
        self.assert_refused(f"{TRAIN} --weights=net.prototxt", "is not a weights file")
        self.assert_refused(f"{TRAIN} --threads=-1", "threads must be")
        self.assert_refused(f"{TRAIN} --precision=fp8", "precision must be")
        self.assert_refused(f"{TRAIN} --gpu=999", "GPU")
        self.assert_refused(f"{TRAIN} --sigint_effect=halt", "must be stop, snapshot or none")
        self.assertEqual(self.files("snap*"), [])

    def test_names_the_line_of_a_mistake_in_the_net(self):
        (self.root / "net.prototxt").write_text(NET.replace("kernel_size: 3", "kernel_size: 0"))
        self.assert_refused(TRAIN, 'net.prototxt:5: layer "conv": kernel_size must be')

    def test_a_label_past_the_classes_is_an_error(self):
        (self.root / "net.prototxt").write_text(NET.replace("num_output: 2", "num_output: 1"))
        self.assert_refused(TRAIN, 'layer "loss": sample 1 of the batch has label 1')

    def test_a_diverging_run_fails_and_saves_nothing(self):
        self.write_solver(base_lr=1e30, weight_decay=1)
        self.assert_refused(TRAIN, "training diverged")
        self.assertEqual(self.files("snap*"), [])

    def test_an_unwritable_prefix_is_found_before_training(self):
        self.write_solver(snapshot_prefix='"images/snap"', max_iter=FOREVER)
        self.assert_refused(TRAIN, "solver.prototxt:7: images: cannot create the folder")

    def test_a_failed_write_keeps_the_older_snapshot(self):
        def limit_file_size():
            resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))

        self.train()
        before = self.files("*"), self.read("snap_iter_40.caffemodel")
        self.assert_refused(TRAIN, "cannot write", preexec_fn=limit_file_size)
        self.assertEqual((self.files("*"), self.read("snap_iter_40.caffemodel")), before)


class Signals(ProjectTest):
    def start_endless_run(self, *flags):
        self.write_solver(max_iter=FOREVER, display=20)
        process = self.start(*TRAIN.split(), *flags)
        self.wait_for(process, "Iteration 20,")
        return process

    def wait_for(self, process, text):
        self.assertTrue(any(text in line for line in process.stderr), text)

    def stop(self, process, number):
        process.send_signal(number)
        self.wait_for(process, "Optimization stopped early.")
        self.assertEqual(process.wait(TIMEOUT_SECONDS), 0)

    def test_sigint_saves_and_stops(self):
        self.stop(self.start_endless_run(), signal.SIGINT)
        self.assertEqual(len(self.files("snap_iter_*")), 2)

    def test_sighup_saves_and_goes_on_and_sigterm_saves_and_stops(self):
        process = self.start_endless_run()
        process.send_signal(signal.SIGHUP)
        self.wait_for(process, "Snapshotting solver state")
        self.wait_for(process, "loss = ")
        self.stop(process, signal.SIGTERM)
        self.assertEqual(len(self.files("snap_iter_*")), 4)

    def test_flags_change_the_effects(self):
        process = self.start_endless_run("--sigint_effect=snapshot", "--sighup_effect=stop")
        process.send_signal(signal.SIGINT)
        self.wait_for(process, "Snapshotting solver state")
        self.wait_for(process, "loss = ")
        self.stop(process, signal.SIGHUP)


class Terminal(ProjectTest):
    def screen_of_training(self, columns, *flags):
        self.write_solver(display=10, test_interval=40, test_iter=3)
        screen, terminal = pty.openpty()
        termios.tcsetwinsize(terminal, (24, columns))
        process = self.start(*TRAIN.split(), *flags, stderr=terminal)
        os.close(terminal)
        output = b""
        # Reading fails once the process has closed its end.
        with open(screen, "rb", buffering=0) as file, contextlib.suppress(OSError):
            while chunk := file.read(4096):
                output += chunk
        self.assertEqual(process.wait(TIMEOUT_SECONDS), 0)
        return output.decode().replace("\033[K", "")

    def test_shows_a_bar_in_place_of_the_log(self):
        screen = self.screen_of_training(100)
        self.assertRegex(screen, rf"\[ +\] 1/40  loss {NUMBER}  \d+ images/s  \d+:\d\d left")
        self.assertRegex(screen, rf"\[=+\] 40/40  loss {NUMBER}  \d+ images/s  took \d+:\d\d")
        self.assertIn("test at iteration 40:  accuracy 1  loss", screen)
        self.assertIn("saved snap_iter_40.caffemodel", screen)
        self.assertNotIn("Iteration", screen)

    def test_the_bar_never_wraps(self):
        bars = [line for line in self.screen_of_training(30).splitlines() if "/40" in line]
        self.assertEqual(max(map(len, bars)), 29)

    def test_the_log_still_goes_to_a_log_folder(self):
        self.assertNotIn("Iteration", self.screen_of_training(80, "--log_dir=."))
        self.assertIn(b"Iteration 30, lr = 0.05", self.read("crema.INFO"))

    def test_a_dumb_terminal_gets_the_log(self):
        self.environment["TERM"] = "dumb"
        self.assertIn("Iteration 30, lr = 0.05", self.screen_of_training(80))


if __name__ == "__main__":
    unittest.main()
