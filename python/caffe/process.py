"""The process's log, timers, and its place among the ranks of a job."""

import os
import time
from typing import TYPE_CHECKING

from crema import _native
from crema._native import (
    log,
    set_multiprocess,
    set_solver_count,
    set_solver_rank,
    solver_count,
    solver_rank,
)

if TYPE_CHECKING:
    from caffe.solver import Solver

__all__ = [
    "NCCL",
    "Timer",
    "has_nccl",
    "init_log",
    "log",
    "set_multiprocess",
    "set_solver_count",
    "set_solver_rank",
    "solver_count",
    "solver_rank",
]


def init_log(level: int | None = None, stderr: bool | None = None) -> None:
    """Logs from `level` up: 0 for all, 1 for warnings and 2 for errors.

    As in Caffe, the log then goes to glog's files, and only errors to stderr, unless `stderr` or
    the variable GLOG_logtostderr is true.
    """
    if level is not None:
        _native.set_log_level(level)
    if stderr is None:
        stderr = os.environ.get("GLOG_logtostderr", "0")[:1] in "tTyY1"  # noqa: SIM112
    _native.set_log_to_stderr(stderr)


class Timer:
    """Measures wall-clock time. That suffices on a GPU too, since a net's runs wait for it."""

    def __init__(self) -> None:
        self._start: float | None = None
        self._seconds = 0.0

    def start(self) -> None:
        if self._start is None:
            self._start = time.perf_counter()

    def stop(self) -> None:
        if self._start is not None:
            self._seconds, self._start = time.perf_counter() - self._start, None

    @property
    def ms(self) -> float:
        """The milliseconds between the last start and its stop. Reading this stops the timer."""
        self.stop()
        return 1000 * self._seconds


def has_nccl() -> bool:
    """Whether `NCCL` can be used. It always can, since it falls back on host memory."""
    return True


class NCCL:
    """Makes solvers the ranks of one job, on one machine.

    Each process or thread sets solver_count and solver_rank, makes its solver, and then an NCCL
    with the job's uid, which waits for the others. As the solver's callback, it averages the ranks'
    gradients. All ranks must then make the same calls of `step` and `solve`. If the net has a
    recurrent layer, they must all call `snapshot` too, which gathers that layer's state.
    """

    def __init__(self, solver: "Solver", uid: str | bytes) -> None:
        self._nccl = _native.NCCL(solver._solver, uid)

    @staticmethod
    def new_uid() -> bytes:
        return _native.NCCL.new_uid()

    def bcast(self) -> None:
        """Gives every rank the weights of rank 0."""
        self._nccl.broadcast()
