"""Optional control of the sealjet in this wheel. A program needs none of it to be accelerated."""

from __future__ import annotations

import ctypes
import json
import subprocess
from pathlib import Path
from typing import Any

__all__ = ["configure", "doctor", "reset_statistics", "setting", "statistics", "synchronize"]

_HERE = Path(__file__).resolve().parent
_LIBRARY = ctypes.CDLL(str(_HERE / "libcontrol.so"))
# By the status that control.cpp returns.
_ERRORS = {1: ValueError, 2: MemoryError, 3: RuntimeError}


def _call(function: str, *arguments: str) -> str:
    for argument in arguments:
        if not isinstance(argument, str):
            raise TypeError(f"sealjet: settings and their values are strings, and {argument!r} is not one")
        if "\0" in argument:
            raise ValueError(f"sealjet: {argument!r} has a null character")
    reply = ctypes.c_char_p()
    status = getattr(_LIBRARY, f"sealjet_python_{function}")(ctypes.byref(reply), *map(str.encode, arguments))
    text = (reply.value or b"").decode(errors="replace")
    if status != 0:
        raise _ERRORS[status](text)
    return text


def configure(name: str, value: str) -> None:
    """Overrides a setting for all threads, as in configure("SEALJET_BACKEND", "cpu"). Existing objects stay valid.

    Raises ValueError for an unknown name or value, and RuntimeError for a backend that this machine lacks.
    """
    _call("configure", name, value)


def setting(name: str) -> str:
    """The current value of a setting, in a form that configure() takes."""
    return _call("setting", name)


def statistics() -> dict[str, Any]:
    """What has run where, with the fields of the file that SEALJET_STATS writes."""
    return dict(json.loads(_call("statistics")))


def reset_statistics() -> None:
    _call("reset_statistics")


def synchronize() -> None:
    """Waits until the GPU has finished all queued work. Only timing needs this."""
    _call("synchronize")


def doctor() -> bool:
    """Prints the report of `sealjet doctor`, and returns whether all is well.

    Its self-test changes settings and statistics, so it runs in a process of its own. That sees the environment, but
    not what configure() has set.
    """
    result = subprocess.run([_HERE / "sealjet", "doctor"], stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    # A notebook shows only what passes through Python's own output.
    print(result.stdout, end="")
    return result.returncode == 0
