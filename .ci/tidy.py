"""Runs clang-tidy on every C++ source of a build: tidy.py BUILD_FOLDER CACHE_FOLDER

Nearly all of clang-tidy's time goes on the standard library's and protobuf's headers, so the
sources of a folder are joined and checked as one unit. A unit that passes is remembered by a hash
of all that it reads, and is not checked again.
"""

import functools
import hashlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
CONFIG = ROOT / ".clang-tidy"
TIDY = ["clang-tidy", "--quiet", f"--config-file={CONFIG}", "--header-filter=.*"]
# GCC's warnings are the build's business, and one instruction set shows all of a Highway source.
TIDY_FLAGS = ["-w", "-DHWY_COMPILE_ONLY_STATIC"]


@dataclass(frozen=True)
class Unit:
    sources: tuple[Path, ...]
    compiler: str
    flags: tuple[str, ...]

    def text(self) -> str:
        return "".join(source.read_text() for source in self.sources)

    def locate(self, line: int) -> str:
        """The file and line that a line of the joined text came from."""
        for source in self.sources:
            length = source.read_text().count("\n")
            if line <= length:
                break
            line -= length
        return f"{source.relative_to(ROOT)}:{line}"

    def halves(self) -> list["Unit"]:
        middle = len(self.sources) // 2
        parts = self.sources[:middle], self.sources[middle:]
        return [Unit(part, self.compiler, self.flags) for part in parts]


def find_units(build: Path) -> list[Unit]:
    groups: dict[tuple[Path, str, tuple[str, ...]], set[Path]] = defaultdict(set)
    entries = json.loads((build / "compile_commands.json").read_text())
    # A source that several targets compile is checked once.
    for source, entry in {Path(entry["file"]).resolve(): entry for entry in entries}.items():
        if source.suffix != ".cc" or source.is_relative_to(build):
            continue
        compiler, *words = shlex.split(entry["command"])
        flags = tuple(words[: words.index("-o")])
        # Highway includes such a file again for each instruction set, so it must stand alone.
        place = source if "hwy/foreach_target.h" in source.read_text() else source.parent
        groups[place, compiler, flags].add(source)
    units = [Unit(tuple(sorted(sources)), *key[1:]) for key, sources in groups.items()]
    return sorted(units, key=lambda unit: -len(unit.sources))


@functools.cache
def digest(path: str) -> bytes:
    return hashlib.sha256(Path(path).read_bytes()).digest()


@functools.cache
def tidy_version() -> bytes:
    """Without the lines after it, which name the host's processor."""
    return subprocess.check_output(["clang-tidy", "--version"]).splitlines()[0]


def fingerprint(unit: Unit) -> str:
    """The same in any checkout with the same contents."""
    rules = subprocess.run(
        [unit.compiler, *unit.flags, "-M", "-MG", *unit.sources], capture_output=True, text=True
    ).stdout
    read = {path for path in shlex.split(rules.replace("\\\n", " ")) if os.path.isfile(path)}
    contents = sorted(map(digest, read | {__file__, str(CONFIG), *map(str, unit.sources)}))
    flags = " ".join(unit.flags).replace(str(ROOT), "").encode()
    return hashlib.sha256(b"".join([tidy_version(), flags, *contents])).hexdigest()


def findings(unit: Unit) -> str:
    with tempfile.NamedTemporaryFile("w", suffix=".cc") as joined:
        joined.write(unit.text())
        joined.flush()
        source = joined.name if len(unit.sources) > 1 else str(unit.sources[0])
        result = subprocess.run(
            [*TIDY, source, "--", *unit.flags, *TIDY_FLAGS], capture_output=True, text=True
        )
    if result.returncode == 0:
        return ""
    if len(unit.sources) > 1 and "[clang-diagnostic-error]" in result.stdout:
        # Two of the files may use one private name.
        return "".join(map(findings, unit.halves()))
    report = result.stdout or result.stderr or f"{unit.sources[0]}: clang-tidy failed\n"
    return re.sub(rf"{re.escape(source)}:(\d+)", lambda at: unit.locate(int(at[1])), report)


def passes(unit: Unit, cache: Path) -> bool:
    mark = cache / fingerprint(unit)
    if mark.exists():
        return True
    if report := findings(unit):
        print(report, flush=True)
        return False
    mark.touch()
    return True


def main() -> int:
    build, cache = (Path(argument).resolve() for argument in sys.argv[1:])
    cache.mkdir(parents=True, exist_ok=True)
    units = find_units(build)
    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        passed = sum(pool.map(lambda unit: passes(unit, cache), units))
    print(f"{passed} of {len(units)} units passed")
    return 0 if passed == len(units) else 1


if __name__ == "__main__":
    sys.exit(main())
