"""How the library's errors, warnings and notes reach the user."""

import logging
import sys
import warnings
from types import FrameType


class Error(ValueError):
    """Bad input or a failing device. The message names the cause and the remedy."""

    __module__ = "pointmill"


class PrecisionOverflowError(Error):
    """A layer's input left the range of its precision. The call can succeed in a wider one."""

    __module__ = "pointmill"


class ResultWarning(UserWarning):
    """A result was made, but may be poor or incomplete."""

    __module__ = "pointmill"


def warn(text: str) -> None:
    level = 1
    frame: FrameType | None = sys._getframe()
    while frame and frame.f_globals.get("__package__") == __package__:
        level, frame = level + 1, frame.f_back
    warnings.warn(text, ResultWarning, stacklevel=level)


def note(text: str) -> None:
    logging.getLogger("pointmill").info("%s", text)
