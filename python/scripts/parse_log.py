#!/usr/bin/env python3
"""Turns a training log, crema's or Caffe's, into two tables: LOG.train and LOG.test."""

import argparse
import csv
import io
import math
import os
import re
import sys
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import NamedTuple

# Newer versions of glog put the year first.
PREFIX = re.compile(r"[IWEF](?:\d{4})?(\d\d)(\d\d) +(\d\d):(\d\d):(\d\d)\.(\d{6}) [^]]*\] *")
NUMBER = r"([-+]?(?:nan|inf|\d+\.?\d*(?:[eE][-+]?\d+)?))"
ITERATION = re.compile(r"Iteration (\d+)")
RATE = re.compile(rf"Iteration \d+, lr = {NUMBER}")
# Each report of a net's outputs numbers them from 0.
OUTPUT = re.compile(rf"(Train|Test) net output #(\d+): (.*?) = {NUMBER}(.* loss\))?")

Row = dict[str, float]


class Message(NamedTuple):
    iteration: int
    seconds: float  # Since solving began.
    text: str


def time_between(earlier: list[int], later: list[int]) -> timedelta:
    """Subtracts two [month, day, hour, minute, second, microsecond] stamps, even over New Year."""
    year = 2000 if [2, 29] in (earlier[:2], later[:2]) else 2001
    first, second = (datetime(year, *stamp) for stamp in (earlier, later))  # type: ignore[arg-type]
    return second - first + timedelta(days=365 if earlier[0] - later[0] > 6 else 0)


def read_messages(path: str) -> Iterator[Message]:
    """Yields the messages from the first iteration on, and skips lines without glog's prefix."""
    with open(path, "rb") as file:
        is_wide = file.peek(2).startswith((b"\xff\xfe", b"\xfe\xff"))  # As PowerShell writes.
        lines = io.TextIOWrapper(file, "utf-16" if is_wide else "utf-8", errors="replace")
        iteration, elapsed, last_stamp = None, timedelta(), None
        for number, line in enumerate(lines, 1):
            if not (prefix := PREFIX.search(line)):
                continue
            text = line[prefix.end() :].strip()
            if found := ITERATION.match(text):
                iteration = int(found[1])
            if last_stamp is None and not (found or text.startswith("Solving")):
                continue
            stamp = [int(part) for part in prefix.groups()]
            try:
                elapsed += time_between(last_stamp or stamp, stamp)
            except ValueError as error:
                raise ValueError(f"{path}:{number}: {error}") from None
            last_stamp = stamp
            if iteration is not None:
                yield Message(iteration, elapsed.total_seconds(), text)


def parse_log(path_to_log: str) -> tuple[list[Row], list[Row]]:
    """A row for each report of the training net's outputs, and one for each test of a net."""
    tables: dict[str, list[Row]] = {"Train": [], "Test": []}
    rate = math.nan
    for iteration, seconds, text in read_messages(path_to_log):
        if found := RATE.match(text):
            rate = float(found[1])
        elif found := OUTPUT.match(text):
            rows = tables[found[1]]
            if found[2] == "0" or not rows or rows[-1]["NumIters"] != iteration:
                rows.append(
                    {"NumIters": float(iteration), "Seconds": seconds, "LearningRate": rate}
                )
            rows[-1][found[3]] = float(found[4])
    # A rate is logged after its iteration's outputs, so the first rows take the next row's.
    for rows in tables.values():
        later_rate = rate
        for row in reversed(rows):
            if math.isnan(row["LearningRate"]):
                row["LearningRate"] = later_rate
            later_rate = row["LearningRate"]
    return tables["Train"], tables["Test"]


def write_table(path: str, rows: list[Row], delimiter: str) -> None:
    columns = dict.fromkeys(name for row in rows for name in row)
    with open(path, "w", encoding="utf-8", newline="") as file:
        table = csv.DictWriter(file, columns, delimiter=delimiter)
        table.writeheader()
        table.writerows(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("logfile_path", help="the log")
    parser.add_argument("output_dir", help="the folder to write the tables in")
    parser.add_argument("--verbose", action="store_true", help="says which files are written")
    parser.add_argument("--delimiter", default=",", help="what parts the columns (default: ,)")
    flags = parser.parse_args()
    if len(flags.delimiter) != 1:
        raise ValueError(f'--delimiter must be one character, not "{flags.delimiter}"')

    train, test = parse_log(flags.logfile_path)
    if not train and not test:
        raise ValueError(f"{flags.logfile_path}: has no outputs of a training or a test net")
    os.makedirs(flags.output_dir or ".", exist_ok=True)
    stem = os.path.join(flags.output_dir, os.path.basename(flags.logfile_path))
    for path, rows in ((f"{stem}.train", train), (f"{stem}.test", test)):
        if rows:
            write_table(path, rows, flags.delimiter)
        if flags.verbose:
            print(f"Wrote {path}" if rows else f"The log has no rows for {path}")


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(str(error))
