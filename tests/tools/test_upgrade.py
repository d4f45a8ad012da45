"""The commands that rewrite old files."""

import struct
import unittest

from project import ProjectTest

OLD_NET = """\
name: "café"
layers { name: "data" type: DATA top: "data" top: "label"
         data_param { source: "db" batch_size: 4 scale: 0.01 } }
layers { name: "fc" type: INNER_PRODUCT bottom: "data" top: "fc" blobs_lr: 1 blobs_lr: 2
         inner_product_param { num_output: 2 weight_filler { type: "xavier" } } }
layers { name: "loss" type: SOFTMAX_LOSS bottom: "fc" bottom: "label" top: "loss" }
"""


def field(number, content):
    """A length-delimited field in protobuf's wire format."""

    def varint(value):
        return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + varint(value // 128)

    return varint(8 * number + 2) + varint(len(content)) + content


def old_blob(height, width):
    values = struct.pack(f"<{height * width}f", *(0.1 * (i % 7) for i in range(height * width)))
    return field(6, bytes([8, 1, 16, 1, 24, height, 32, width]) + field(5, values))


class Upgrade(ProjectTest):
    def test_upgraded_files_train_as_the_old_ones(self):
        (self.root / "net.prototxt").write_text(OLD_NET)
        self.write_solver(solver_type="NESTEROV")
        self.train()
        before = self.read("snap_iter_40.caffemodel")
        self.log_of("upgrade_net_proto_text", "net.prototxt", "net.prototxt")
        self.log_of("upgrade_solver_proto_text", "solver.prototxt", "solver.prototxt")
        self.assertIn(b'type: "Nesterov"', self.read("solver.prototxt"))
        for text in ("café", 'type: "SoftmaxWithLoss"', "lr_mult: 2", "transform_param"):
            self.assertIn(text, self.read("net.prototxt").decode())
        self.train()
        self.assertEqual(self.read("snap_iter_40.caffemodel"), before)

    def test_upgraded_weights_score_as_the_old_ones(self):
        (self.root / "net.prototxt").write_text(OLD_NET)
        layer = field(4, b"fc") + bytes([40, 14]) + old_blob(2, 16) + old_blob(1, 2)
        (self.root / "old").write_bytes(field(3, b"data") + field(2, layer))
        self.log_of("upgrade_net_proto_binary", "old", "new")
        self.assertIn(b"InnerProduct", self.read("new"))
        old, new = (self.log_of("test", "net.prototxt", f"--weights={x}") for x in ("old", "new"))
        self.assertEqual(old, new)

    def test_bad_input_writes_nothing(self):
        self.assert_refused("upgrade_net_proto_text net.prototxt", "give two files")
        self.assert_refused("upgrade_net_proto_text solver.prototxt out", "solver.prototxt:1:")
        self.assert_refused("upgrade_net_proto_binary net.prototxt out", "is not a weights file")
        self.assertEqual(self.files("out*"), [])


if __name__ == "__main__":
    unittest.main()
