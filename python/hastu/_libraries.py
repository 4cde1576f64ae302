"""Tells the extension, and the command that it starts, where pip has put NVIDIA's libraries."""

import importlib.util
import os
from pathlib import Path

_VARIABLE = "HASTU_LIBRARY_PATH"  # read by src/core/open_library.cpp


def announce() -> None:
    packages = importlib.util.find_spec("nvidia")
    roots = (packages and packages.submodule_search_locations) or []
    found = [str(folder) for root in roots for folder in sorted(Path(root).glob("*/lib"))]
    if found:
        given = filter(None, os.environ.get(_VARIABLE, "").split(os.pathsep))
        os.environ[_VARIABLE] = os.pathsep.join(dict.fromkeys([*given, *found]))
