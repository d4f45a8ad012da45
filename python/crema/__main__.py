"""The `crema` command, as pip installs it."""

import os
import signal
import sys
import sysconfig

from crema import _commands


def main() -> int:
    # Python's own handlers would wait for the command to end.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    # Layers' modules may be in the working directory. The scripts beside this command, such as
    # detect.py, must not hide them.
    scripts = sysconfig.get_path("scripts")
    sys.path[:] = [*(folder for folder in sys.path if folder != scripts), os.getcwd()]
    return _commands.main([os.fsencode(argument) for argument in sys.argv])


if __name__ == "__main__":
    sys.exit(main())
