"""crema's API for NumPy arrays. Every failure raises Error. Running a net releases the GIL."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from crema import _native
from crema._native import Error

__all__ = ["Error", "Network", "Options", "Session", "Trainer", "load_plugin"]
__version__ = _native.version

_Path = str | os.PathLike[str]
_OnStep = Callable[[int, float], object]
_OnTest = Callable[[int, int, dict[str, list[float]]], object]


@dataclass(frozen=True, kw_only=True)
class Options:
    """Where and how a net runs, as in C++."""

    gpu: int | None = None
    threads: int = 0
    precision: str = "fp32"
    keep: Sequence[str] = ()
    level: int = 0
    stages: Sequence[str] = ()
    keep_ties: bool = False
    calibration: _Path = ""

    def _native(self) -> _native.Options:
        return _native.Options(
            self.gpu,
            self.threads,
            self.precision,
            self.keep,
            self.level,
            self.stages,
            self.keep_ties,
            os.fsencode(self.calibration),
        )


_DEFAULTS = Options()


def _floats(array: ArrayLike) -> NDArray[np.float32]:
    return np.asarray(array, dtype=np.float32, order="C")


class Network:
    """A net in its TEST phase, and its weights. Any threads may share one."""

    def __init__(self, model: _Path, weights: _Path = "", options: Options = _DEFAULTS) -> None:
        paths = os.fsencode(model), os.fsencode(weights)
        self._network, self._keep = _native.Network.load(*paths, options._native()), options.keep

    @classmethod
    def from_memory(
        cls, model: str | bytes, weights: bytes = b"", options: Options = _DEFAULTS
    ) -> "Network":
        """Loads a network from the contents of its prototxt and its weights file."""
        network = cls.__new__(cls)
        network._network = _native.Network.from_memory(model, weights, options._native())
        network._keep = options.keep
        return network

    @property
    def inputs(self) -> list[str]:
        return self._network.inputs()

    @property
    def outputs(self) -> list[str]:
        return self._network.outputs()

    def shape(self, blob: str) -> tuple[int, ...]:
        """Returns a blob's shape, for the input shapes that the prototxt declares."""
        return tuple(self._network.shape(blob))


class Session:
    """Runs a network. Threads that share a session take turns; separate sessions run at once."""

    def __init__(self, network: Network) -> None:
        self._session = _native.Session(network._network)
        self._inputs, self._wanted = network.inputs, [*network.outputs, *network._keep]

    def run(self, inputs: Mapping[str, ArrayLike]) -> dict[str, NDArray[np.float32]]:
        """Reshapes the net to the inputs, and returns copies of its outputs and kept blobs."""
        if set(inputs) != set(self._inputs):
            raise Error(f"the net's inputs are {self._inputs}, not {list(inputs)}")
        return self._session.run({name: _floats(inputs[name]) for name in inputs}, self._wanted)


class Trainer:
    """A solver and its nets. The options choose the device, whatever solver_mode says."""

    def __init__(self, solver: _Path, options: Options = _DEFAULTS) -> None:
        self._trainer = _native.Trainer(os.fsencode(solver), options._native())

    @property
    def iteration(self) -> int:
        return self._trainer.iteration()

    @property
    def loss(self) -> float:
        """The training loss, averaged over the last average_loss iterations."""
        return self._trainer.loss()

    def step(
        self, count: int = 1, *, on_step: _OnStep | None = None, on_test: _OnTest | None = None
    ) -> bool:
        """Takes `count` steps, and returns False if it was stopped.

        The callbacks are called as on_step(iteration, loss) and on_test(iteration, net, scores).
        """
        return self._trainer.run(count, on_step, on_test)

    def solve(self, *, on_step: _OnStep | None = None, on_test: _OnTest | None = None) -> bool:
        """Steps to max_iter, and takes the last snapshot and test."""
        return self._trainer.run(None, on_step, on_test)

    def stop(self) -> None:
        """Ends step or solve after the current step. A callback or any thread may call it."""
        self._trainer.stop()

    def set(self, name: str, array: ArrayLike) -> None:
        """Copies an array to an input of the training net, which takes its shape."""
        self._trainer.set(name, _floats(array))

    def get(self, name: str) -> NDArray[np.float32]:
        """A copy of an output or a kept blob of the training net."""
        return self._trainer.get(name)

    def load_weights(self, path: _Path) -> list[str]:
        """Loads a weights file, and returns the names of the layers that found no weights in it."""
        return self._trainer.load_weights(os.fsencode(path))

    def save_weights(self, path: _Path) -> None:
        self._trainer.save_weights(os.fsencode(path))

    def restore(self, state: _Path) -> None:
        self._trainer.restore(os.fsencode(state))

    def snapshot(self) -> None:
        self._trainer.snapshot()


def load_plugin(path: _Path) -> None:
    """Loads a shared library that registers C++ layers."""
    _native.load_plugin(os.fsencode(path))
