"""The `hastu` command, which the package carries, as a child process or in Python's place."""

import os
import signal
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NoReturn

_BAD_INPUT = 2
_ERROR_PREFIX = "hastu: "


def program() -> Path:
    path = Path(__file__).parent / "bin" / "hastu"
    if path.exists():
        return path
    raise RuntimeError(
        "this hastu was installed without its command and engine, since a C++ library was missing "
        "or HASTU_COMMAND was OFF. Install it again with HASTU_COMMAND=ON, which names what is "
        "missing"
    )


def main() -> NoReturn:
    """The console script."""
    try:
        path = program()
    except RuntimeError as error:
        sys.exit(f"{_ERROR_PREFIX}{error}")
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(path, [str(path), *sys.argv[1:]])


def flags(options: Mapping[str, object]) -> list[str]:
    """`min_user_events=5` is --min-user-events=5. None and False are left out."""
    words = []
    for name, value in options.items():
        flag = "--" + name.strip("_").replace("_", "-")
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if value is not None and value is not False:
            words.append(flag if value is True else f"{flag}={value}")
    return words


def run(arguments: Sequence[str], progress: bool) -> bytes:
    """Returns the command's output. Its failure is a ValueError for bad input, else a RuntimeError.

    On Ctrl-C it gets the time to save its work, unless a second one follows.
    """
    last_lines: deque[str] = deque(maxlen=20)
    message: list[str] = []

    def relay(lines: Iterable[str]) -> None:
        for line in lines:
            if message or line.startswith(_ERROR_PREFIX):
                message.append(line.removeprefix(_ERROR_PREFIX))
                continue
            last_lines.append(line)
            if progress:
                print(line, end="", file=sys.stderr, flush=True)  # a notebook shows only sys.stderr

    with (
        tempfile.TemporaryFile() as output,
        subprocess.Popen(
            [program(), *arguments], stdout=output, stderr=subprocess.PIPE, errors="replace"
        ) as child,
    ):
        assert child.stderr is not None
        try:
            relay(child.stderr)
            child.wait()
        except KeyboardInterrupt:
            child.send_signal(signal.SIGINT)  # a notebook signals only Python
            relay(child.stderr)
            child.wait()
            raise
        finally:
            child.kill()
        if child.returncode == 0:
            output.seek(0)
            return output.read()

    if child.returncode < 0:
        raise RuntimeError(f"hastu was ended by a signal: {signal.strsignal(-child.returncode)}")
    text = "".join(message or last_lines).strip().replace("--device cpu", 'device="cpu"')
    raise (ValueError if child.returncode == _BAD_INPUT else RuntimeError)(text)
