"""import_onnx on damaged and oversized files, and on external data."""

import os
import random
import unittest

import onnx

from onnx_graphs import ConversionTest, Graph, in_onnx_runtime


def small_net():
    g = Graph()
    x = g.Conv(g.input("n", 1, 4, 4), g.noise(4, 1, 1, 1), pads=[0, 1, 1, 0], strides=[1, 1])
    x = g.Resize(g.MaxPool(x, kernel_shape=[2, 2]), "", [1.0, 1.0, 2.0, 1.5], mode="linear")
    x = g.Slice(g.Pad(g.Transpose(x, perm=[0, 1, 3, 2]), [0, 0, 1, 0, 0, 0, 0, 1]), [1], [5], [2])
    x = g.Reshape(x, g.Concat(g.Gather(g.Shape(x), [0]), [-1], axis=0))
    return g.model(g.Softmax(g.Split(x, [100, 44], axis=1, outputs=2)[0]))


class DamageTest(ConversionTest):
    def test_a_file_that_is_cut_short_is_refused(self):
        model = small_net()
        whole = model.SerializeToString()
        model.ClearField("opset_import")  # It is last, so the rest is a message in itself.
        for size in (*range(0, len(whole), 37), model.ByteSize(), len(whole) - 1):
            self.assertEqual(
                self.refusal(whole[:size]),
                "net.onnx: is not an ONNX model, or is damaged or cut short",
            )

    def test_changed_bytes_never_crash_it(self):
        rng, whole, statuses = random.Random(0), small_net().SerializeToString(), set()
        for _ in range(int(os.environ.get("CREMA_MUTATIONS", 100))):
            damaged = bytearray(whole)
            for _ in range(rng.choice((1, 1, 2))):
                damaged[rng.randrange(len(whole))] = rng.choice(
                    (0, 1, 2, 3, 127, 255, rng.randrange(256))
                )
            done = self.try_import(bytes(damaged), *rng.choice(([], ["--strict"])))
            self.assertIn(done.returncode, (0, 1), damaged.hex())
            self.assertEqual((self.root / "net.prototxt").exists(), done.returncode == 0)
            if done.returncode == 1:
                self.assertRegex(done.stderr.splitlines()[-1], "^(net.onnx|--strict): ")
            statuses.add(done.returncode)
        self.assertEqual(statuses, {0, 1})

    def test_limits(self):
        with open(self.root / "net.onnx", "wb") as file:
            file.truncate(1 << 31)
        self.assertEqual(self.refusal(None), "net.onnx: is past the limit of 2 GiB")

        g = Graph()
        model = g.model(g.Add(g.input(1), g.ConstantOfShape([1 << 15, 1 << 15])))
        self.assertIn("folded constants past the limit", self.refusal(model))
        model.graph.initializer[0].dims[:] = [1 << 30]
        self.assertIn("weights past the limit", self.refusal(model))
        model.graph.initializer[0].dims[:] = [3]
        self.assertIn("its shape is (3), but it holds 2 values", self.refusal(model))

        model = small_net()
        model.graph.node.extend([onnx.NodeProto()] * 100_000)
        self.assertIn("past the limit of 100000 nodes", self.refusal(model))

    def test_a_graph_out_of_order_is_refused(self):
        model = small_net()
        model.graph.node[0].input[0] = model.graph.node[1].output[0]
        self.assertIn("which nothing before it gives", self.refusal(model))

    def test_it_does_not_overwrite_its_input(self):
        whole = small_net().SerializeToString()
        self.assertIn("two of the files", self.refusal(whole, "--weights=./net.onnx"))
        self.assertEqual((self.root / "net.onnx").read_bytes(), whole)


class ExternalDataTest(ConversionTest):
    def setUp(self):
        super().setUp()
        self.outside, self.root = self.root, self.root / "model"
        (self.root / "data").mkdir(parents=True)
        g = Graph()
        self.model = g.model(g.Gemm(g.input(1, 3), g.noise(3, 2)))
        self.inputs = {"x0": g.noise(1, 3)}
        self.want = in_onnx_runtime(self.model, self.inputs)
        self.weights = self.model.graph.initializer[0].raw_data
        for path in (self.root / "data" / "w", self.outside / "w"):
            path.write_bytes(bytes(8) + self.weights)

    def stored_at(self, location, **more):
        tensor = self.model.graph.initializer[0]
        tensor.ClearField("raw_data")
        tensor.ClearField("external_data")
        tensor.data_location = tensor.EXTERNAL
        for key, value in {"location": location, "offset": 8, **more}.items():
            tensor.external_data.add(key=key, value=str(value))
        return self.model

    def test_data_inside_the_folder_is_read(self):
        (self.root / "link").symlink_to("data/w")
        for location, more in (("data/w", {}), ("./link", {"length": len(self.weights)})):
            self.imported(self.stored_at(location, **more))
            self.assert_alike(self.in_crema(self.inputs), self.want)

    def test_any_other_is_refused(self):
        (self.root / "link").symlink_to(self.outside / "w")
        (self.root / "up").symlink_to("..")
        os.mkfifo(self.root / "pipe")
        for location, more, complaint in (
            ("../w", {}, "is outside the model's folder"),
            ("data/../../w", {}, "is outside the model's folder"),
            (self.outside / "w", {}, "is outside the model's folder"),
            ("link", {}, "through a symbolic link"),
            ("up/w", {}, "through a symbolic link"),
            ("pipe", {}, "is not a regular file"),
            ("none", {}, "cannot be opened"),
            ("data/w\0", {}, "names no file"),
            ("data/w", {"offset": 9}, "has 32 bytes, but the tensor needs 24 from offset 9"),
            ("data/w", {"offset": 2**63 - 1}, "has 32 bytes"),
            ("data/w", {"offset": -8}, 'has the offset "-8"'),
            ("data/w", {"length": 20}, "has a length of 20 bytes"),
        ):
            with self.subTest(location, **more):
                self.assertIn(complaint, self.refusal(self.stored_at(location, **more)))


if __name__ == "__main__":
    unittest.main()
