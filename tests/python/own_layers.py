"""Python layers, for the tests that run them in a program that is not Python."""

import atexit
import sys

import caffe
import numpy as np


class Rectifier(caffe.Layer):
    """ReLU, which may work in place."""

    def reshape(self, bottom, top):
        top[0].reshape(*bottom[0].shape)

    def forward(self, bottom, top):
        self.is_positive = bottom[0].data > 0
        top[0].data[...] = np.maximum(bottom[0].data, 0)

    def backward(self, top, propagate_down, bottom):
        bottom[0].diff[...] = top[0].diff * self.is_positive


class Talkative(Rectifier):
    def setup(self, bottom, top):
        print(f"größe {sys.prefix}")
        atexit.register(print, "the end", end="")
        Talkative.notes = open("notes", "w")  # noqa: SIM115
        Talkative.notes.write("never closed")


class Ranked(Rectifier):
    def setup(self, bottom, top):
        open(f"rank_{caffe.solver_rank()}_of_{caffe.solver_count()}", "w").close()


class Waiting(Rectifier):
    def setup(self, bottom, top):
        print("waiting")
        sys.stdin.read()


class Failing(Rectifier):
    """It raises in the method that its param_str names."""

    def setup(self, bottom, top):
        setattr(self, self.param_str, self.fail)
        if self.param_str == "setup":
            self.fail()

    def fail(self, *blobs):
        raise ZeroDivisionError("of its own")
