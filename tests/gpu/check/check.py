#!/usr/bin/env python3
"""Checks and times crema on this machine's GPU, from the archive that scripts/gpu-check packs.

The checks run one after another, the most valuable first. Each result is printed and saved as soon
as it is known, and the next call goes on with the checks that have none.
"""

import argparse
import fnmatch
import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from checks import ROOT, Check, gpu_checks, test_device_checks
from report import Report, Result

SECONDS_BETWEEN_SAVES = 20
# Runs a command, and kills its whole process group once standard input closes. That happens
# however this script ends, so not even SIGKILL leaves a process behind.
GUARD = ["sh", "-c", 'exec 3<&0; (read -r _ <&3; kill -KILL 0) & exec "$@" </dev/null 3<&-', "sh"]


def run(check: Check, log: Path, environment: dict[str, str], save: Callable[[], None]) -> Result:
    start = time.monotonic()
    with log.open("w") as output:
        process = subprocess.Popen(
            [*GUARD, *check.command],
            cwd=ROOT / "cases",
            env={**os.environ, **environment, **check.environment},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        )
    with process:
        while process.returncode is None and (left := start + check.seconds - time.monotonic()) > 0:
            try:
                process.wait(min(left, SECONDS_BETWEEN_SAVES))
            except subprocess.TimeoutExpired:
                save()
        status = process.returncode
        os.killpg(process.pid, signal.SIGKILL)
    lines = log.read_text(errors="replace").strip().splitlines() or [f"exit status {status}"]
    summary = "out of time" if status is None else lines[-1].split("] ")[-1].strip()
    return Result(status == 0, round(time.monotonic() - start, 1), summary)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--output", type=Path, default=Path(), help="the folder for results.json and logs.tar.gz"
    )
    parser.add_argument(
        "--seconds", type=float, default=float("inf"), help="start no check that might end later"
    )
    parser.add_argument(
        "--only", nargs="+", metavar="PATTERN", help="run these checks, even if they have results"
    )
    parser.add_argument(
        "--disable",
        default="",
        help="any of fusion, views, graphs, side_stream, early_launch and compiled_engines",
    )
    parser.add_argument("--resume", type=Path, help="the results.json of a call on another machine")
    parser.add_argument("--list", action="store_true", help="print the checks and their limits")
    parser.add_argument("--test-device", action="store_true", help="run small checks on the CPU")
    return parser.parse_args()


def main() -> int:
    args = parse_arguments()
    deadline = time.monotonic() + args.seconds
    build = (ROOT / "build.txt").read_text().strip() + ("-test-device" if args.test_device else "")
    logs = ROOT / "logs" / build
    checks = test_device_checks(logs) if args.test_device else gpu_checks(logs)
    if args.only:
        checks = [c for c in checks if any(fnmatch.fnmatch(c.name, each) for each in args.only)]
        if not checks:
            sys.exit("--only matches no check; --list names them")
    if args.list:
        print("\n".join(f"{check.name:40}{check.seconds:4} s" for check in checks))
        return 0

    report = Report(logs, args.output, args.resume)
    environment = {"PYTHONUNBUFFERED": "1", "CREMA_DISABLE": args.disable}
    suffix = f".without-{args.disable.replace(',', '-')}" if args.disable else ""
    names = [check.name + suffix for check in checks]
    for name, check in zip(names, checks, strict=True):
        is_wanted = args.only or name not in report.results
        if is_wanted and time.monotonic() + check.seconds <= deadline:
            report.add(name, run(check, logs / f"{name}.log", environment, report.save))
    report.save()
    return report.conclude(names)


if __name__ == "__main__":
    sys.exit(main())
