"""The manual's reference agrees with the schema and the registry, and scripts/reference says so."""

import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
ELU = "message ELUParameter {\n"


class ReferenceTest(unittest.TestCase):
    def setUp(self):
        self.root = Path(self.enterContext(tempfile.TemporaryDirectory()))
        for folder in ("docs", "proto", "scripts"):
            shutil.copytree(REPOSITORY / folder, self.root / folder)

    def edit(self, name, old, new):
        text = (self.root / name).read_text()
        self.assertIn(old, text)
        (self.root / name).write_text(text.replace(old, new))

    def complaints(self, *flags):
        command = [sys.executable, "-B", self.root / "scripts/reference", *flags]
        result = subprocess.run(command, capture_output=True, text=True)
        self.assertEqual(result.returncode, 1 if result.stderr else 0, result.stderr)
        return result.stderr.splitlines()

    def test_the_committed_pages_are_whole_and_fresh(self):
        self.assertEqual(self.complaints("--check"), [])

    def test_a_new_field_makes_its_page_stale_until_it_is_written(self):
        field = '// Takes |x|\n// first.\noptional string fold = 1000 [default = "no"];\n'
        self.edit("proto/activation.proto", ELU, ELU + field)
        page = "docs/layers/activation.md"
        self.assertEqual(self.complaints("--check"), [f"{page}: is stale; run scripts/reference"])
        self.assertEqual(self.complaints(), [])
        row = r'| `fold` † | string | `"no"` | Takes \|x\| first. |'
        self.assertIn(row, (self.root / page).read_text().splitlines())

    def test_whatever_lacks_a_description_is_named(self):
        self.edit("proto/activation.proto", ELU, ELU + "optional float fold = 1000;\n")
        self.edit("docs/layers/activation.md", "## Swish\n", "## Swoosh\n")
        self.edit("docs/layers/activation.md", "## Clip\n", "## Clip\n## The clip\n")
        self.edit("docs/layers/activation.md", "of PowerParameter", "of MightParameter")
        self.assertCountEqual(
            self.complaints(),
            [
                "proto/: ELUParameter.fold has no comment",
                "docs/layers/: the layer type Clip has no description",
                "docs/layers/: the layer type Swish has no description",
                "docs/layers/activation.md: Swoosh is not a layer type",
                "docs/: MightParameter is not a message of settings",
                "docs/: needs one <!-- fields of PowerParameter -->, but has 0",
            ],
        )


if __name__ == "__main__":
    unittest.main()
