"""convert_mnist_siamese_data."""

import re
import unittest

from project import ProjectTest, idx

COUNT = 60
# Every pixel of an image is its number. The net gives each record's label and its channels' means.
READER = """\
layer { name: "pairs" type: "Data" top: "pair" top: "same"
        data_param { source: "pairs" backend: LEVELDB batch_size: 1 } }
layer { name: "which" type: "Pooling" bottom: "pair" top: "which"
        pooling_param { pool: AVE kernel_h: 2 kernel_w: 3 } }
"""


class SiameseTest(ProjectTest):
    def setUp(self):
        super().setUp()
        pixels = [image for image in range(COUNT) for _ in range(2 * 3)]
        (self.root / "numbered").write_bytes(idx((COUNT, 2, 3), pixels))
        (self.root / "classes").write_bytes(idx((COUNT,), [image % 3 for image in range(COUNT)]))

    def test_a_record_is_two_images_and_whether_their_classes_agree(self):
        log = self.log_of("convert_mnist_siamese_data", "numbered", "classes", "pairs")
        self.assertIn(f"Wrote {COUNT} pairs of 2x3", log)
        self.assertTrue((self.root / "pairs/CURRENT").exists())
        (self.root / "reader").write_text(READER)
        self.train()
        log = self.log_of(
            "test", "reader", "--weights=snap_iter_40.caffemodel", f"--iterations={COUNT}"
        )
        same, images = (
            [round(float(value)) for value in re.findall(rf"Batch \d+, {name} = (\S+)", log)]
            for name in ("same", "which")
        )
        pairs = list(zip(images[::2], images[1::2], strict=True))
        self.assertEqual(same, [int(first % 3 == second % 3) for first, second in pairs])
        self.assertEqual([len(same), set(same)], [COUNT, {0, 1}])
        self.assertGreater(len(set(pairs)), 0.9 * COUNT)

    def test_bad_files_leave_no_database(self):
        (self.root / "short").write_bytes(self.read("numbered")[:-1])
        before = self.files("*")
        self.assert_refused("convert_mnist_siamese_data numbered labels out", "has 12 labels")
        self.assert_refused("convert_mnist_siamese_data short classes out", "cut short")
        self.assert_refused("convert_mnist_siamese_data numbered classes db", "exists already")
        self.assert_refused("convert_mnist_siamese_data numbered classes", "usage:")
        self.assertEqual(self.files("*"), before)


if __name__ == "__main__":
    unittest.main()
