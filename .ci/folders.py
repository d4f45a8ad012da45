"""Checks which way includes point between folders, and that each folder can be read at a glance."""

import collections
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

# Each part may include itself, these, and whatever they may.
MAY_INCLUDE = {
    "include": [],
    "src/core": ["include"],
    "src/io": ["src/core"],
    "src/backend": ["src/core"],
    "src/ops": ["src/backend"],
    "src/distributed": ["src/backend"],
    "src/graph": ["src/ops", "src/io"],
    "src/runtime": ["src/graph"],
    "layers": ["src/graph"],
    "src/onnx": ["src/runtime", "layers"],
    "solvers": ["src/runtime", "src/distributed"],
    "src/api": ["solvers", "layers"],
    "compat": ["solvers", "layers"],
    "tools": ["src/api", "src/onnx"],
    "python": ["compat", "tools"],
}
INCLUDE_ROOTS = [Path("src"), Path(), Path("include"), Path("compat/include")]
MOST_FILES = 20
SOURCE_SUFFIXES = {".cc", ".h", ".hpp", ".cu", ".cuh"}


def part_of(path: Path) -> str | None:
    return next((part for part in MAY_INCLUDE if path.is_relative_to(part)), None)


def reachable(part: str) -> set[str]:
    return {part}.union(*map(reachable, MAY_INCLUDE[part]))


def wrong_includes(path: Path, part: str) -> Iterator[str]:
    for name in re.findall(r'^#include "(.+)"', path.read_text(), re.MULTILINE):
        found = (part_of(root / name) for root in INCLUDE_ROOTS if (root / name).exists())
        if (other := next(found, None)) and other not in reachable(part):
            yield f"{path}: includes {name}, but {part}/ may not depend on {other}/"


def mistakes(sources: list[Path]) -> Iterator[str]:
    for path in sources:
        if part := part_of(path):
            yield from wrong_includes(path, part)
        elif path.is_relative_to("src"):
            yield f"{path}: its folder has no place in {Path(__file__).name}"
    for folder, count in collections.Counter(path.parent for path in sources).items():
        if count > MOST_FILES:
            yield f"{folder}/: has {count} source files side by side, and the most is {MOST_FILES}"


def main() -> None:
    command = ["git", "ls-files", "--cached", "--others", "--exclude-standard"]
    paths = map(Path, subprocess.check_output(command, text=True).splitlines())
    sources = [path for path in paths if path.suffix in SOURCE_SUFFIXES and path.exists()]
    sys.exit("\n".join(mistakes(sources)) or None)


if __name__ == "__main__":
    main()
