"""Python's half of running inside the native command or a C++ program.

The other half is src/graph/python/interpreter.cc.
"""

import atexit
import contextlib
import gc
import importlib
import io
import os
import signal
import sys
import sysconfig
from pathlib import Path

import crema


def _shared_library() -> str:
    """Returns the path of libpython, or "" if there is none.

    conda's Python is linked statically, but ships the library too. LIBDIR is out of date if the
    installation has been moved, so the prefix's lib folder is searched as well.
    """
    folders = sysconfig.get_config_var("LIBDIR"), Path(sys.base_prefix, "lib")
    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so"
    paths = (Path(folder, name + suffix) for folder in folders for suffix in (".1.0", ""))
    return next((str(path) for path in paths if path.exists()), "")


def describe() -> None:
    """Prints what a program needs to start this Python, with these packages, inside itself."""
    importlib.import_module("caffe.layer")
    start_script = (
        f"import sys; sys.path[:] = {sys.path!a}; import crema._embedding; crema._embedding.start()"
    )
    fields = crema.__version__, sys.executable, _shared_library(), sys.flags.utf8_mode, start_script
    sys.stdout.buffer.write(os.fsencode("\0".join(map(str, ["", *fields, ""]))))


def start() -> None:
    # Importing `signal` installs a handler that only Python code would notice.
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    # What a layer prints stays in order with the log, and survives a kill.
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)
    sys.path.append(os.getcwd())  # For the layers' modules.


def finish() -> None:
    """Does the parts of Python's exit that layers rely on: runs atexit handlers, flushes files."""
    atexit._run_exitfuncs()
    for file in gc.get_objects():
        if type(file) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with contextlib.suppress(ValueError):  # It is closed.
                file.flush()
