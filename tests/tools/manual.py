"""Follows a page of the manual as a reader would, by running its own code blocks in order."""

import contextlib
import io
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from project import CREMA, ProjectTest

REPOSITORY = Path(__file__).resolve().parents[2]
# The only blocks that `follow` passes over. Each is named by a piece of its text.
NOT_RUN = {
    "README.md": {"scripts/demo": "It builds crema, and runs these very tests."},
    "docs/detection.md": {
        "[FLAGS] ROOT LIST DATABASE": "It is a synopsis.",
        "[FLAGS] IMAGE|FOLDER...": "It is a synopsis.",
    },
    "docs/onnx-import.md": {"torch.onnx.export": "It needs PyTorch."},
    "docs/opencv.md": {"benchmarks/opencv_race.py": "It installs packages, and times models."},
}


class Block(NamedTuple):
    section: str
    language: str
    text: str


class Printed(NamedTuple):
    stdout: str
    stderr: str


def code_of(page):
    """A block with no language, or in JSON, only shows a file or some output."""
    return [
        Block(section.partition("\n")[0], language, text)
        for section in page.read_text().split("\n## ")
        for language, text in re.findall(r"```(\w*)\n(.*?)```", section, re.DOTALL)
        if language not in ("", "json")
    ]


class ManualTest(ProjectTest):
    manual = REPOSITORY

    def setUp(self):
        super().setUp()
        folders = [Path(CREMA).parent, Path(sys.executable).parent, os.environ["PATH"]]
        self.environment["PATH"] = ":".join(map(str, folders))
        self.python_names = {}

    def run_shell(self, script):
        done = subprocess.run(
            ["bash", "-euc", script],
            cwd=self.root,
            env=self.environment,
            capture_output=True,
            text=True,
            check=False,
        )
        self.assertEqual(done.returncode, 0, f"{script}{done.stdout[-2000:]}{done.stderr[-2000:]}")
        return Printed(done.stdout, done.stderr)

    def run_python(self, program):
        """As in a notebook, a block sees the names of the earlier ones."""
        with contextlib.chdir(self.root), contextlib.redirect_stdout(io.StringIO()) as stdout:
            exec(program, self.python_names)
        return Printed(stdout.getvalue(), "")

    def follow(self, page, only=None, without=None, replacing=None):
        """Saves the blocks that begin with a file's name, runs the others, and returns all that
        they print. Two tests can share a page: one takes `only` a section, and the other does
        `without` it. `replacing` maps pieces of the code to others, to make a run short."""
        blocks = code_of(self.manual / page)
        if heading := only or without:
            self.assertIn(heading, [block.section for block in blocks])
            blocks = [block for block in blocks if (block.section == heading) == bool(only)]
        printed = []
        for _, language, text in blocks:
            if any(piece in text for piece in NOT_RUN.get(page, ())):
                continue
            for old, new in (replacing or {}).items():
                text = text.replace(old, new)
            if name := re.match(r"(?://|#) (\w+\.\w+)\n", text):
                (self.root / name[1]).write_text(text)
            else:
                printed.append({"sh": self.run_shell, "python": self.run_python}[language](text))
        return Printed(*map("".join, zip(*printed, strict=True)))
