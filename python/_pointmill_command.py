"""The `pointmill` command. It is outside the package so that it need not wait for NumPy."""

import os
import signal
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "pointmill", "bin", "pointmill")
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)  # Python ignores it, and that would be inherited.
    os.execv(program, ["pointmill", *sys.argv[1:]])
