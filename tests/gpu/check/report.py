"""The results and logs of check.py, which must survive its being killed at any moment."""

import json
import re
import tarfile
from dataclasses import asdict, dataclass
from pathlib import Path

TARGET_NET, TARGET_RATIO = "resnet50", 1.3


@dataclass(frozen=True)
class Result:
    passed: bool
    seconds: float
    summary: str

    def line(self, name: str) -> str:
        verdict = "ok" if self.passed else "FAIL"
        return f"{verdict:5}{name:36}{self.seconds:5.0f} s  {self.summary[:100]}"


class Report:
    """It lives in `logs`, for the next call, and is copied to `output` whenever it changes."""

    def __init__(self, logs: Path, output: Path, resumed: Path | None) -> None:
        self.logs, self.output = logs, output
        for folder in (logs, output):
            folder.mkdir(parents=True, exist_ok=True)
        self.results: dict[str, Result] = {}
        for path in filter(None, [resumed, *logs.glob("results.json")]):
            self.results |= {name: Result(**r) for name, r in json.loads(path.read_text()).items()}

    def add(self, name: str, result: Result) -> None:
        self.results[name] = result
        self.save()
        print(result.line(name), flush=True)

    def save(self) -> None:
        text = json.dumps({name: asdict(each) for name, each in self.results.items()}, indent=1)
        partial = self.output / "partial"
        with tarfile.open(partial, "w:gz", compresslevel=3) as archive:
            archive.add(self.logs, "logs")
        partial.replace(self.output / "logs.tar.gz")
        for folder in (self.output, self.logs):
            (folder / "partial").write_text(text)
            (folder / "partial").replace(folder / "results.json")

    def milliseconds(self, name: str) -> float | None:
        result = self.results.get(name)
        found = re.search(r"([\d.]+) ms", result.summary) if result and result.passed else None
        return float(found[1]) if found else None

    def print_ratios(self) -> bool:
        """Returns False if the target is known to be missed."""
        holds = True
        for name in self.results:
            race = re.fullmatch(r"time-(\w+)-torch-(\w+)", name)
            theirs = self.milliseconds(name)
            if race and theirs and (ours := self.milliseconds(f"time-{race[1]}-crema")):
                is_target = race.groups() == (TARGET_NET, "compiled")
                target = f"; the target is {TARGET_RATIO}" if is_target else ""
                print(f"{race[1]}: {theirs / ours:.2f} times as fast as {race[2]} PyTorch{target}")
                holds &= not is_target or theirs / ours >= TARGET_RATIO
        return holds

    def conclude(self, names: list[str]) -> int:
        """Prints the whole table. The status is 1 for a failure, or 2 if checks are left to run."""
        print()
        done = {name: self.results[name] for name in names if name in self.results}
        for name, result in done.items():
            print(result.line(name))
        passed = self.print_ratios() and all(result.passed for result in done.values())
        print(f"{len(done)} of {len(names)} checks have run. The logs are in {self.output}")
        return 1 if not passed else 2 if len(done) < len(names) else 0
