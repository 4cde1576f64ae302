"""The `hastu` command, which the package carries, as a child process or in Python's place."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, NoReturn

_BAD_INPUT = 2
_FACT = "\x1e"  # starts a line of cli/caller.h
_KEYWORDS = {"from": "from_", "set": "settings"}  # the others are named as the options are


def program() -> Path:
    path = Path(__file__).parent / "bin" / "hastu"
    if path.exists():
        return path
    raise RuntimeError(
        "this hastu was installed with HASTU_COMMAND=OFF, and so without its command and engine. "
        "Install it again without that setting"
    )


def main() -> NoReturn:
    """The console script."""
    try:
        path = program()
    except RuntimeError as error:
        sys.exit(f"hastu: {error}")
    for ignored_by_python in signal.SIGPIPE, signal.SIGXFSZ:
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execv(path, [str(path), *sys.argv[1:]])


def flags(options: Mapping[str, object]) -> list[str]:
    """`min_user_events=5` is --min-user-events=5. None and False are left out.

    A dict such as `columns={"item": "sku"}` is --columns=item=sku, and a list in it is joined by +.
    """
    words = []
    for name, value in options.items():
        flag = "--" + name.strip("_").replace("_", "-")
        if isinstance(value, os.PathLike):
            value = os.fspath(value)
        if isinstance(value, Mapping):
            value = ",".join(f"{key}={_joined(each)}" for key, each in value.items()) or None
        if value is not None and value is not False:
            words.append(flag if value is True else f"{flag}={value}")
    return words


def _joined(value: object) -> str:
    if value is None:
        return "none"
    return "+".join(map(str, value)) if isinstance(value, list | tuple) else str(value)


def _spell(kind: str, name: str, value: str) -> str:
    """A term of an error's message (core/message.h), as a caller of `train` would write it."""
    if kind == "switch":
        return f"{name}=True"
    if kind != "option":
        return name
    keyword = _KEYWORDS.get(name, name)
    if not value:
        return f"'{keyword}'"
    if name == "set":
        key, _, setting = value.partition("=")
        return f'{keyword}={{"{key}": {setting}}}'
    return f"{keyword}={value if value.isdecimal() else json.dumps(value, ensure_ascii=False)}"


def run(
    arguments: Sequence[str],
    progress: bool,
    on_fact: Callable[[dict[str, Any]], object] = lambda _: None,
) -> bytes:
    """Returns the command's output. Its failure is a ValueError for bad input, else a RuntimeError.

    On Ctrl-C, or if `on_fact` raises, it gets the time to save its work, unless a Ctrl-C follows.
    """
    last_lines: deque[str] = deque(maxlen=20)  # all that there is of bad usage, or of a crash

    def relay(lines: Iterable[str], takes_facts: bool) -> None:
        for line in lines:
            if line.startswith(_FACT):
                if takes_facts:
                    on_fact(json.loads(line[1:]))
                continue
            last_lines.append(line)
            if progress:
                print(line, end="", file=sys.stderr, flush=True)  # a notebook shows only sys.stderr

    with (
        tempfile.TemporaryFile() as output,
        tempfile.NamedTemporaryFile() as error,
        subprocess.Popen(
            [program(), *arguments],
            stdout=output,
            stderr=subprocess.PIPE,
            errors="replace",
            env=os.environ | {"HASTU_ERROR_FILE": error.name, "HASTU_FACTS": "1"},
        ) as child,
    ):
        assert child.stderr is not None
        try:
            relay(child.stderr, takes_facts=True)
            child.wait()
        except BaseException:
            child.send_signal(signal.SIGINT)  # a notebook signals only Python
            relay(child.stderr, takes_facts=False)
            child.wait()
            raise
        finally:
            child.kill()
        if child.returncode == 0:
            output.seek(0)
            return output.read()
        terms = error.read()

    if child.returncode < 0:
        raise RuntimeError(f"hastu was ended by a signal: {signal.strsignal(-child.returncode)}")
    parts = [_spell(**term) for term in json.loads(terms)] if terms else last_lines
    text = "".join(parts).strip()
    raise (ValueError if child.returncode == _BAD_INPUT else RuntimeError)(text)
