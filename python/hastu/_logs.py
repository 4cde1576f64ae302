"""Logs and tables as paths for the command. A table goes through a pipe, and keeps its types."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import Any

from hastu import _command, _native


@contextlib.contextmanager
def log_files(data: object, name: str = "data") -> Iterator[list[str]]:
    """`data` is None, a path, a list of paths, or a table of pandas, Polars or Arrow."""
    if data is None:
        yield []
        return
    paths: Sequence[Any] = data if isinstance(data, list | tuple) and data else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        yield [os.fspath(path) for path in paths]
        return

    table: Any = data
    has_names = True
    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame):
        table, has_names = _arrow_table_of(data)
    elif not hasattr(data, "__arrow_c_stream__"):
        raise TypeError(
            f"{name} must be a path, a list of paths, or a pandas, Polars or Arrow table, "
            f"got {type(data).__name__}"
        )
    with _piped(table.__arrow_c_stream__(), has_names) as path:
        yield [str(path)]


@contextlib.contextmanager
def table_flags(**tables: object) -> Iterator[list[str]]:
    """An option for each that is not None, as in --items=PATH."""
    with contextlib.ExitStack() as stack:
        yield [
            f"--{name}={path}"
            for name, table in tables.items()
            for path in stack.enter_context(log_files(table, name))
        ]


@contextlib.contextmanager
def _piped(stream: object, has_names: bool) -> Iterator[Path]:
    """A named pipe, which a thread fills for as long as it is read."""
    _command.program()  # a build has both or neither, and this says why

    def send(path: Path) -> None:
        with open(path, "wb", buffering=0) as pipe:  # waits for a reader
            _native.send_table(stream, has_names, pipe.fileno())

    with tempfile.TemporaryDirectory(prefix="hastu-") as folder, ThreadPoolExecutor(1) as threads:
        path = Path(folder, "table")
        os.mkfifo(path)
        sending = threads.submit(send, path)
        try:
            yield path
        finally:
            while not sending.done():  # the command may have stopped before it opened the pipe
                os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
                wait([sending], timeout=0.01)
            sending.result()  # its failure is the cause of the command's


def _arrow_table_of(frame: Any) -> tuple[Any, bool]:
    """The table, and whether it has names: numbered columns are those of a file with no header."""
    try:
        import pyarrow
    except ImportError as error:
        raise ImportError("a pandas DataFrame needs pyarrow: pip install pyarrow") from error

    def column_of(values: Any) -> Any:
        try:
            return pyarrow.array(values, from_pandas=True)
        except (pyarrow.ArrowException, OverflowError):  # it mixes types, as 85123 and "85123A" do
            texts = [_spell(value) for value in values]
            return pyarrow.array(texts, "string", mask=values.isna().to_numpy())

    levels = [name for name in frame.index.names if name is not None and name not in frame.columns]
    frame = frame.reset_index(level=levels) if levels else frame
    columns = [column_of(frame.iloc[:, place]) for place in range(frame.shape[1])]
    table = pyarrow.table(columns, names=[str(name) for name in frame.columns])
    return table, any(isinstance(name, str) for name in frame.columns)


def _spell(value: object) -> str:
    """As the command spells a typed value: a gap turns a column of whole IDs into floats."""
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, float) and value.is_integer() and abs(value) < 2**53:
        return str(int(value))
    return str(value)
