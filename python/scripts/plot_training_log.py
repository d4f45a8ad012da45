#!/usr/bin/env python3
"""Plots one quantity of training logs, crema's or Caffe's, with a curve for each log. It also
writes each log's numbers to LOG.train and LOG.test, in the working directory."""

import argparse
import math
import re
import sys
from pathlib import Path

from parse_log import NUMBER, OUTPUT, RATE, Row, read_messages

# The columns of the two tables, after Iters and Seconds, with their names in a chart.
COLUMNS = {
    "test": {"TestAccuracy": "Test accuracy", "TestLoss": "Test loss"},
    "train": {"TrainingLoss": "Train loss", "LearningRate": "Train learning rate"},
}
QUANTITIES = sorted(name for table in COLUMNS.values() for name in table.values())
CHARTS = [(quantity, axis) for quantity in QUANTITIES for axis in ("Iters", "Seconds")]
LOSS = re.compile(rf"Iteration \d+.*, loss = {NUMBER}")
TEST = re.compile(r"Iteration \d+, Testing net(?: \(#(\d+)\))?")


def read_tables(path: str) -> dict[str, list[Row]]:
    """Returns the "train" and "test" rows of a log. Only the first test net counts: its loss is its
    first output with a loss weight, and its accuracy is its first without one."""
    train: list[Row] = []
    test: list[Row] = []
    is_first_net = False
    for iteration, seconds, text in read_messages(path):
        when = {"Iters": iteration, "Seconds": seconds}
        if found := LOSS.match(text):
            train.append(when | {"Train loss": float(found[1])})
        elif (found := RATE.match(text)) and train:
            train[-1].setdefault("Train learning rate", float(found[1]))
        elif found := TEST.match(text):
            if is_first_net := found[1] in (None, "0"):
                test.append(when)
        elif (found := OUTPUT.match(text)) and found[1] == "Test" and is_first_net:
            test[-1].setdefault("Test loss" if found[5] else "Test accuracy", float(found[4]))
    return {"train": train, "test": test}


def write_table(path: str, columns: dict[str, str], rows: list[Row]) -> None:
    with open(path, "w") as file:
        print("#Iters Seconds", *columns, file=file)
        for row in rows:
            values = (row.get(name, math.nan) for name in columns.values())
            print(row["Iters"], f"{row['Seconds']:f}", *values, file=file)


def read_curve(path: str, quantity: str, axis: str) -> tuple[list[float], list[float]]:
    tables = read_tables(path)
    points = [row for rows in tables.values() for row in rows if quantity in row]
    if not points:
        raise ValueError(f"{path}: has no {quantity.lower()}")
    for kind, rows in tables.items():
        write_table(f"{Path(path).name}.{kind}", COLUMNS[kind], rows)
    return [row[axis] for row in points], [row[quantity] for row in points]


def plot_chart(chart_type: int, picture: str, logs: list[str]) -> None:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        sys.exit("plot_training_log.py needs `pip install matplotlib`; `crema plot` does not")
    quantity, axis = CHARTS[chart_type]
    figure = Figure()
    chart = figure.subplots()
    curves = [chart.plot(*read_curve(log, quantity, axis), ".-", linewidth=0.75)[0] for log in logs]
    # Between dollar signs, matplotlib would read a formula.
    names = [Path(log).name.removesuffix(".log").replace("$", r"\$") for log in logs]
    chart.legend(curves, names, loc="lower right" if "accuracy" in quantity else "upper right")
    chart.set(title=f"{quantity} vs. {axis}", xlabel=axis, ylabel=quantity)
    figure.savefig(picture)


def main() -> None:
    listed = [f"  {index}: {quantity} vs. {axis}" for index, (quantity, axis) in enumerate(CHARTS)]
    parser = argparse.ArgumentParser(
        description=__doc__,
        epilog="\n".join(["chart types:", *listed]),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("chart_type", type=int, choices=range(len(CHARTS)), help="see below")
    parser.add_argument("picture", help="the .png to write, or another format of matplotlib's")
    parser.add_argument("logs", nargs="+", metavar="log")
    flags = parser.parse_args(sys.argv[1:] or ["--help"])
    plot_chart(flags.chart_type, flags.picture, flags.logs)


if __name__ == "__main__":
    try:
        main()
    except (OSError, ValueError) as error:
        sys.exit(str(error))
