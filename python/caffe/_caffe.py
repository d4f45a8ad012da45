"""Stands in for Caffe's extension module, from which scripts import types and functions."""

from crema import _native
from crema._native import Blob, set_device, set_random_seed

from caffe.layer import Blobs, Layer
from caffe.net import Net
from caffe.process import (
    NCCL,
    Timer,
    has_nccl,
    init_log,
    log,
    set_multiprocess,
    set_solver_count,
    set_solver_rank,
    solver_count,
    solver_rank,
)
from caffe.proto import caffe_pb2
from caffe.solver import (
    AdaDeltaSolver,
    AdaGradSolver,
    AdamSolver,
    NesterovSolver,
    RMSPropSolver,
    SGDSolver,
    Solver,
    get_solver,
)

__all__ = [
    "NCCL",
    "AdaDeltaSolver",
    "AdaGradSolver",
    "AdamSolver",
    "Blob",
    "BlobVec",
    "BoolVec",
    "DtypeVec",
    "IntVec",
    "Layer",
    "LayerParameter",
    "LayerVec",
    "NesterovSolver",
    "Net",
    "NetVec",
    "RMSPropSolver",
    "RawBlobVec",
    "SGDSolver",
    "Solver",
    "SolverParameter",
    "StringVec",
    "Timer",
    "__version__",
    "get_solver",
    "has_nccl",
    "init_log",
    "layer_type_list",
    "log",
    "set_device",
    "set_mode_cpu",
    "set_mode_gpu",
    "set_multiprocess",
    "set_random_seed",
    "set_solver_count",
    "set_solver_rank",
    "solver_count",
    "solver_rank",
]
__version__ = "1.0.0"  # The version of Caffe that crema replaces. Programs test it.

LayerParameter, SolverParameter = caffe_pb2.LayerParameter, caffe_pb2.SolverParameter
# Where Caffe wraps a std::vector, this package has a list.
BlobVec = Blobs
BoolVec = DtypeVec = IntVec = LayerVec = NetVec = RawBlobVec = StringVec = list


def set_mode_cpu() -> None:
    """Selects the CPU for the nets that this thread makes from now on."""
    _native.set_mode(False)


def set_mode_gpu() -> None:
    """Selects the GPU for this thread's new nets. With no usable GPU, they warn and use the CPU."""
    _native.set_mode(True)


def layer_type_list() -> list[str]:
    return sorted([*_native.layer_types(), "Python"])
