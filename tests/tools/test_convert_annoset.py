"""convert_annoset, and the tools beside it."""

import json
import shutil
import struct
import unittest

from annotated_files import DETECTION, LABEL_MAP, AnnotatedTest, voc

OBJECTS = [("dog", 1, 0, 3, 1.5), ("cat", 0, 1, 2, 2, True), ("dog", 2, 1, 4, 2)]
TWINS = [{"id": 1, "file_name": name} for name in ("0.png", "1.png")]
CONVERT = " ".join(DETECTION)


def number(field, value):
    """A field of Protocol Buffers, with a value below 128."""
    return bytes([field << 3, value])


def nested(field, payload):
    return bytes([field << 3 | 2, len(payload)]) + payload


def box(instance, corners, difficult=False):
    floats = b"".join(struct.pack("<Bf", i << 3 | 5, v) for i, v in enumerate(corners, 1))
    return nested(2, number(1, instance) + nested(2, floats + number(6, difficult)))


class ConvertAnnosetTest(AnnotatedTest):
    def setUp(self):
        super().setUp()
        self.image = self.noise(2, 4)
        self.write_images([(self.image, OBJECTS)])

    def convert(self, *flags):
        """The database's bytes, and the log."""
        shutil.rmtree(self.root / "out", ignore_errors=True)
        log = self.log_of(*DETECTION, *flags, ".", "list", "out")
        return self.read("out/data.mdb"), log

    def assert_usual_record(self, *flags):
        """Byte for byte, in the field numbers of SSD's fork."""
        datum = number(1, 3) + number(2, 2) + number(3, 4)
        datum += nested(4, self.image.transpose(2, 0, 1).tobytes())
        datum += b"\x28" + b"\xff" * 9 + b"\x01" + number(7, 0)  # The label is -1.
        dogs = number(1, 2) + box(0, (0.25, 0, 0.75, 0.75)) + box(1, (0.5, 0.5, 1, 1))
        cats = number(1, 1) + box(0, (0, 0.5, 0.5, 1), difficult="--label_type=txt" not in flags)
        record = nested(1, datum) + number(2, 0) + nested(3, dogs) + nested(3, cats)
        self.assertIn(b"00000000_0.png" + record, self.convert(*flags)[0])

    def test_voc(self):
        self.assert_usual_record()
        # The size that the file gives comes first, and an object's parts are not objects.
        doubled = [(name, *(2 * v for v in rest[:4]), *rest[4:]) for name, *rest in OBJECTS]
        part = "<part><name>paw</name><bndbox><xmin>9</xmin></bndbox></part></object>"
        text = voc(doubled, (4, 8)).replace("</object>", part).replace("dog", "\n dog ")
        for encoding in ("utf-8", "utf-8-sig", "utf-16"):
            (self.root / "0.xml").write_text(text, encoding, newline="\r\n")
            self.assert_usual_record()
        self.assertIn("0.xml: its boxes are for an image of 4 by 8", self.convert()[1])

    def test_text(self):
        self.write("list", "\ufeff# A comment.\r\n\r\n0.png\tmy boxes.txt \r\n")
        self.write("my boxes.txt", "\ufeff2 1 0 3 1.5\r\n1, 0, 1, 2, 2\r\n\r\n2\t2 1 4 2")
        self.assert_usual_record("--label_type=txt")

    def test_coco(self):
        self.write("labelmap.prototxt", LABEL_MAP.replace('"cat"', '"17"').replace("dog", "18"))
        self.write("list", "0.png boxes.json\n")
        entries = [
            {"category_id": 18, "bbox": [1, 0, 2, 1.5], "iscrowd": 0, "segmentation": [[1, 2]]},
            {"category_id": 17, "bbox": [0, 1, 2, 1], "iscrowd": 1},
            {"category_id": "18", "bbox": [2, 1, 2, 1]},
        ]
        size = {"height": 2, "width": 4}
        self.write("boxes.json", json.dumps({"image": size, "annotation": entries}))
        self.assert_usual_record("--label_type=json")
        images = [{"id": 5, "file_name": "other.png"}, {"id": 9, "file_name": "0.png"} | size]
        entries = [entries[0] | {"image_id": 5}] + [each | {"image_id": 9} for each in entries]
        self.write("boxes.json", json.dumps({"images": images, "annotations": entries}))
        self.assert_usual_record("--label_type=json")

    def test_doubtful_annotations_are_stored_with_a_warning(self):
        for objects, warning in (
            ([("cat", 3, 0, 1, 1)], "0.xml:2: the box from (3, 0) to (1, 1) is inverted or empty"),
            ([("cat", 0, 0, 5, 1)], "0.xml:2: the box from (0, 0) to (5, 1) reaches outside"),
            ([("cat", 0.1, 0.2, 0.8, 0.9)], "looks like fractions of the image"),
            ([], "0.xml: gives 0.png no object"),
        ):
            self.write("0.xml", voc(objects))
            log = self.convert()[1]
            self.assertIn(warning, log)
            self.assertIn("Wrote 1 of 1 images", log)

    def test_bad_annotations_are_refused(self):
        for kind, text, complaint in (
            (
                "xml",
                voc([("cats", 0, 0, 1, 1)]),
                ':2: the class "cats" is not in labelmap.prototxt',
            ),
            ("xml", voc([("cat", 0, "low", 1, 1)]), ':2: "low" is not a number'),
            ("xml", voc(OBJECTS).replace("<ymax>1.5</ymax>", ""), ":2: the object has no <ymax>"),
            ("xml", voc(OBJECTS)[:-9], ":5: is not XML"),
            ("xml", "<svg/>", ":1: the root is <svg>"),
            ("xml", "<annotation>" * 200, ":1: elements are nested past the limit of 100"),
            ("txt", "1 0 0 1 1\n7 0 0 1 1\n", ":2: the class 7 is not in the label map"),
            ("txt", "1 0 0 1\n", ":1: the line needs a class's number"),
            ("json", '{"annotation": [{"category_id": 3}]}', ": annotation[0]: key 'bbox' not"),
            ("json", '{"image": ', ": parse error at line 1"),
            ("json", "[" * 200, ": is nested past the limit of 100"),
            ("json", json.dumps({"images": TWINS}), ": has the image id 1 twice"),
            ("json", '{"images": []}', ': has no image whose file_name is "0.png"'),
        ):
            self.write("0.xml", text)
            self.assert_refused(f"{CONVERT} --label_type={kind} . list out", "0.xml" + complaint)
            self.assertEqual(self.files("*out*"), [])

    def test_missing_files(self):
        for line, name in (("1.png 0.xml", "1.png"), ("0.png 1.xml", "1.xml")):
            self.write("list", f"0.png 0.xml\n{line}\n")
            self.assert_refused(f"{CONVERT} . list refused", f"list:2: ./{name}")
            self.assertIn("Wrote 1 of 2 images", self.convert("--skip_bad")[1])

    def test_mistaken_flags(self):
        self.assert_refused("convert_annoset . list out", "needs --anno_type=detection")
        self.assert_refused("convert_annoset --anno_type=detection . list out", "--label_map_file")
        self.write("labelmap.prototxt", LABEL_MAP + 'item { name: "dog" label: 3 }')
        self.assert_refused(f"{CONVERT} --check_label . list out", ':4: name "dog" is given twice')

    def test_min_dim_and_max_dim(self):
        for flags, height, width in (
            (["--min_dim=6"], 6, 12),
            (["--min_dim=6", "--max_dim=8"], 4, 8),
            (["--max_dim=2", "--resize_width=9", "--resize_height=9"], 1, 2),
        ):
            stored = self.convert("--encoded", *flags)[0]
            self.assertIn(number(1, 3) + number(2, height) + number(3, width) + b"\x22", stored)

    def test_get_image_size(self):
        self.log_of("get_image_size", ".", "list", "sizes")
        self.assertEqual(self.read("sizes"), b"0 2 4\n")
        self.write("ids", "0 42\n")
        self.log_of("get_image_size", "--name_id_file=ids", ".", "list", "sizes")
        self.assertEqual(self.read("sizes"), b"42 2 4\n")

    def test_create_label_map(self):
        for names, flags in (("cat\ndog\n", []), ("dog,2,a dog\ncat,1,a cat\n", ["--delimiter=,"])):
            self.write("names", names)
            self.log_of(
                "create_label_map", "--include_background", *flags, "names", "labelmap.prototxt"
            )
            self.assert_usual_record()


if __name__ == "__main__":
    unittest.main()
