"""Resuming a run, and seeing one."""

import re
import struct
import unittest
import xml.etree.ElementTree as ET

from project import NET, NUMBER, ProjectTest


def losses(log):
    return re.findall(rf"Iteration (\d+).*, loss = ({NUMBER})", log)


class Resume(ProjectTest):
    def test_takes_the_newest_whole_snapshot_and_repeats_the_smoothed_losses(self):
        for form, ending in (("BINARYPROTO", ""), ("HDF5", ".h5")):
            with self.subTest(form):
                self.write_solver(
                    snapshot=10,
                    display=1,
                    average_loss=7,
                    type='"Adam"',
                    snapshot_format=form,
                    snapshot_prefix=f'"{form}/snap"',
                )
                unbroken = self.train("--resume")
                for name in ("40.solverstate", "30.caffemodel"):
                    path = self.root / f"{form}/snap_iter_{name}{ending}"
                    path.write_bytes(path.read_bytes()[:300])
                resumed = self.train("--resume")
                self.assertIn(f"Resuming from {form}/snap_iter_20.solverstate{ending}\n", resumed)
                self.assertEqual(losses(resumed), losses(unbroken)[20:])

    def test_does_not_start_again_over_damaged_snapshots(self):
        self.train()
        (self.root / "snap_iter_40.caffemodel").write_bytes(b"")
        self.assert_refused("train solver.prototxt --resume", "none of its 1 snapshots is whole")

    def test_hdf5_weights_score_as_the_usual_ones(self):
        self.train()
        self.write_solver(snapshot_format="HDF5")
        self.assertIn("Snapshotting to HDF5 file snap_iter_40.caffemodel.h5", self.train())
        usual, hdf5 = (
            self.log_of("test", "net.prototxt", f"--weights=snap_iter_40.caffemodel{ending}")
            for ending in ("", ".h5")
        )
        self.assertEqual(hdf5, usual)


class Seeing(ProjectTest):
    def test_zero_iterations_score_each_record_once(self):
        self.write_solver(max_iter=1)
        self.train()

        def scores(batch, iterations):
            net = NET.replace("batch_size: 4", f"batch_size: {batch}")
            (self.root / "net.prototxt").write_text(net)
            flags = ("--weights=snap_iter_1.caffemodel", f"--iterations={iterations}")
            matrix, log = self.run_crema("test", "net.prototxt", "--confusion", *flags, status=0)
            return matrix, [round(float(x), 4) for x in re.findall(rf"\] \w+ = ({NUMBER})", log)]

        self.assertEqual(scores(5, 0), scores(12, 1))
        self.assertEqual(scores(50, 0), scores(12, 1))

    def test_plot_keeps_a_name_as_text(self):
        log = b"Iteration 5, loss = 1\n Test net output #0: <b>&\xff\x01 = 0.5\n"
        (self.root / "<log>").write_bytes(log)
        self.log_of("plot", "<log>", "--output=new/curve.svg")
        texts = list(ET.fromstring(self.read("new/curve.svg")).itertext())
        self.assertIn("test <b>&??", texts)
        self.assertIn("<log>", texts)
        self.assert_refused("plot net.prototxt --output=x.svg", "has no losses or scores")

    def test_tensorboard_gets_a_record_for_each_point(self):
        self.write_solver(display=20)
        self.train("--tensorboard=board")
        (path,) = (self.root / "board").iterdir()
        rest, records = path.read_bytes(), []
        # The masked CRC-32C of the first record's length, as TensorBoard's own writer has it.
        self.assertEqual(rest[:12], bytes.fromhex("1800000000000000a37f4b22"))
        while rest:
            (size,) = struct.unpack_from("<Q", rest)
            records.append(rest[12 : 12 + size])
            rest = rest[16 + size :]
        rate = b"train/learning_rate\x15" + struct.pack("<f", 0.05)
        self.assertEqual(sum(rate in record for record in records), 2)

    def test_a_resumed_run_tells_tensorboard_where_it_starts(self):
        self.write_solver(display=10, snapshot=20)
        self.train("--tensorboard=board")
        self.train("--tensorboard=board", "--snapshot=snap_iter_20.solverstate")
        # An event's step, and then its session_log with the status START.
        for name, step in zip(self.files("board/*"), (0, 20), strict=True):
            self.assertIn(bytes([0x10, step, 0x3A, 2, 8, 1]), self.read(f"board/{name}"))


if __name__ == "__main__":
    unittest.main()
