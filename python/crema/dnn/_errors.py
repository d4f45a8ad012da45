"""Errors that scripts written for OpenCV can catch."""

import functools
import sys

from crema._native import Error

_UNSPECIFIED = -2  # OpenCV's StsError.


@functools.cache
def _joined_with(opencv_error: type) -> type[Error]:
    # A process pool pickles errors, and pickle cannot find this class by name, hence __reduce__.
    members = {"__module__": "crema", "__reduce__": lambda error: (failure, (str(error),))}
    return type("Error", (Error, opencv_error), members)


def failure(message: object) -> Error:
    """A crema.Error, which is a cv2.error too if the program has imported OpenCV."""
    opencv_error = getattr(sys.modules.get("cv2"), "error", None)
    text = str(message)
    error = _joined_with(opencv_error)(text) if opencv_error else Error(text)
    vars(error).update(code=_UNSPECIFIED, err=text, msg=text, file="", func="", line=0)
    return error
