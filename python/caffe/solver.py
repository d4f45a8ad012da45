import os
from collections.abc import Callable

from crema import _native

from caffe.net import Callbacks, Net, Path
from caffe.process import NCCL
from caffe.proto import caffe_pb2


class Solver:
    """A solver with the update rule that its file names. Each subclass fixes the rule instead.

    The only field of `param` that may be changed is base_lr.
    """

    _rule = ""

    def __init__(self, solver_file: Path) -> None:
        self._solver = _native.Solver(os.fsencode(solver_file), self._rule)
        self.net, *self.test_nets = (Net.__new__(Net)._wrap(net) for net in self._solver.nets())
        self.param = caffe_pb2.SolverParameter.FromString(self._solver.param())
        self._callbacks = Callbacks()

    def _ready(self) -> _native.Solver:
        self.net._require_own_params()
        self._solver.set_base_lr(self.param.base_lr)
        if self.param != caffe_pb2.SolverParameter.FromString(self._solver.param()):
            raise _native.Error("of a solver's `param`, only base_lr can be changed")
        return self._solver

    @property
    def iter(self) -> int:
        return self._solver.iter()

    @property
    def lr(self) -> float:
        return self._ready().lr()

    def step(self, count: int) -> None:
        self._ready().step(count)

    def solve(self, resume_file: Path | None = None) -> None:
        if resume_file is not None:
            self.restore(resume_file)
        self._ready().solve()

    def apply_update(self) -> None:
        self._ready().apply_update()

    def add_callback(
        self,
        on_start: Callable[[], object] | NCCL,
        on_gradients_ready: Callable[[], object] | None = None,
    ) -> None:
        """Takes an NCCL, or two functions: one runs before each step, and one before its update."""
        if isinstance(on_start, NCCL) and on_gradients_ready is None:
            self._solver.add_nccl(on_start._nccl)
            return
        if not (callable(on_start) and callable(on_gradients_ready)):
            raise TypeError("add_callback takes two functions, or one NCCL")

        def then_ready(function: Callable[[], object]) -> Callable[[], None]:
            # The callback may have changed base_lr, which _ready passes on.
            return self._callbacks.add(lambda: (function(), self._ready()))

        self._solver.add_callback(then_ready(on_start), then_ready(on_gradients_ready))

    def share_weights(self, net: Net) -> None:
        """Makes `net` use the training net's weights."""
        net.share_with(self.net)

    def restore(self, state_file: Path) -> None:
        self._ready().restore(os.fsencode(state_file))

    def snapshot(self) -> None:
        self._ready().snapshot()


class SGDSolver(Solver):
    _rule = "SGD"


class NesterovSolver(SGDSolver):
    _rule = "Nesterov"


class AdaGradSolver(SGDSolver):
    _rule = "AdaGrad"


class RMSPropSolver(SGDSolver):
    _rule = "RMSProp"


class AdaDeltaSolver(SGDSolver):
    _rule = "AdaDelta"


class AdamSolver(SGDSolver):
    _rule = "Adam"


def get_solver(solver_file: Path) -> Solver:
    return Solver(solver_file)
