"""A project with annotated images."""

import cv2
import numpy as np

from project import ProjectTest

LABEL_MAP = """\
item { name: "none_of_the_above" label: 0 display_name: "background" }
item { name: "cat" label: 1 display_name: "a cat" }
item { name: "dog" label: 2 }
"""
DETECTION = ("convert_annoset", "--anno_type=detection", "--label_map_file=labelmap.prototxt")


def voc(objects, size=None):
    """An object is a name, four corners and, optionally, whether it is difficult."""
    lines = ["<annotation>"]
    lines += [f"<size><height>{size[0]}</height><width>{size[1]}</width></size>"] if size else []
    for name, left, top, right, bottom, *difficult in objects:
        box = f"<xmin>{left}</xmin><ymin>{top}</ymin><xmax>{right}</xmax><ymax>{bottom}</ymax>"
        flag = f"<difficult>{int(any(difficult))}</difficult>"
        lines.append(f"<object><name>{name}</name><bndbox>{box}</bndbox>{flag}</object>")
    return "\n".join([*lines, "</annotation>\n"])


class AnnotatedTest(ProjectTest):
    def setUp(self):
        super().setUp()
        self.random = np.random.default_rng(0)
        self.write("labelmap.prototxt", LABEL_MAP)

    def write(self, name, text):
        (self.root / name).write_text(text)

    def noise(self, height, width, channels=3):
        return self.random.integers(0, 256, (height, width, channels), np.uint8)

    def write_images(self, scenes):
        """Each is an image and its objects. They become 0.png, 0.xml and so on, and `list`."""
        for index, (image, objects) in enumerate(scenes):
            cv2.imwrite(str(self.root / f"{index}.png"), image)
            self.write(f"{index}.xml", voc(objects))
        self.write("list", "".join(f"{i}.png {i}.xml\n" for i in range(len(scenes))))

    def write_database(self, scenes, *flags, name="boxes"):
        self.write_images(scenes)
        return self.log_of(*DETECTION, *flags, ".", "list", name)
