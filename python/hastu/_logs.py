"""Logs as files for the command. A table becomes CSV, and so is read by the rules of a file."""

import contextlib
import csv
import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any


@contextlib.contextmanager
def log_files(data: object) -> Iterator[list[str]]:
    """`data` is None, a path, a list of paths, a pandas DataFrame or any Arrow table."""
    if data is None:
        yield []
        return
    paths: Sequence[Any] = data if isinstance(data, list | tuple) and data else [data]
    if all(isinstance(path, str | os.PathLike) for path in paths):
        yield [os.fspath(path) for path in paths]
        return

    pandas = sys.modules.get("pandas")
    if pandas is not None and isinstance(data, pandas.DataFrame):
        write = _write_frame  # which needs no pyarrow
    elif hasattr(data, "__arrow_c_stream__"):
        write = _write_arrow
    else:
        raise TypeError(
            "data must be a path, a list of paths, or a pandas or Arrow table, "
            f"got {type(data).__name__}"
        )
    with tempfile.TemporaryDirectory(prefix="hastu-") as folder:
        path = Path(folder, "table.csv")
        write(data, path)
        yield [str(path)]


def _spell_float(value: float) -> str:
    """A column of whole IDs turns into floats if one is missing."""
    return str(int(value)) if value.is_integer() else str(value)


def _spell_object(value: object) -> object:
    if isinstance(value, bytes):
        return value.decode(errors="surrogateescape")
    if isinstance(value, float) and value == value:
        return _spell_float(value)
    return value


def _write_frame(table: Any, path: Path) -> None:
    names = [name for name in table.index.names if name is not None and name not in table.columns]
    table = table.reset_index(level=names) if names else table.copy(deep=False)
    for place, dtype in enumerate(table.dtypes):
        if dtype.name in ("object", "category"):  # `float_format` does not reach into these
            values = [_spell_object(value) for value in table.iloc[:, place]]
            table.isetitem(place, sys.modules["pandas"].Series(values, table.index, dtype=object))
    # Quotes keep the spaces around an ID. Numbered columns are those of a file without a header.
    table.to_csv(
        path,
        index=False,
        header=any(isinstance(name, str) for name in table.columns),
        float_format=_spell_float,
        quoting=csv.QUOTE_ALL,
        errors="surrogateescape",
    )


def _write_arrow(table: Any, path: Path) -> None:
    try:
        import pyarrow
        import pyarrow.csv
    except ImportError as error:
        raise ImportError("an Arrow table needs pyarrow: pip install pyarrow") from error

    def writable(column: Any) -> Any:
        if pyarrow.types.is_dictionary(column.type):
            column = column.cast(column.type.value_type)
        if pyarrow.types.is_nested(column.type):
            return pyarrow.nulls(len(column))  # it keeps the later columns' numbers
        if pyarrow.types.is_timestamp(column.type):
            return column.cast(pyarrow.timestamp(column.type.unit))  # UTC
        if pyarrow.types.is_floating(column.type):  # or large ones would get an exponent
            values = (value if value == value else None for value in column.to_pylist())
            return pyarrow.array(
                [None if value is None else _spell_float(value) for value in values], "string"
            )
        return column

    table = pyarrow.RecordBatchReader.from_stream(table).read_all()
    columns = [writable(column) for column in table.columns]
    pyarrow.csv.write_csv(pyarrow.table(columns, names=table.column_names), path)
