"""Answers, vectors and runs' metrics as pandas data frames."""

import importlib
import json
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

_ID_TYPES_FILE = "id_types.json"
_ID_TYPES_VERSION = 1
_GUARDED = re.compile(r"'([' ]*[=+\-@\t\r].*)", re.DOTALL)  # by data/columns/table_writer.cpp

IdTypes = dict[str, str]  # pandas's name for the type of the "user" and of the "item"


def pandas() -> Any:
    try:
        return importlib.import_module("pandas")
    except ImportError as error:
        raise ImportError("a data frame needs pandas: pip install pandas") from error


def id_types_of(table: Any, columns: Mapping[str, str]) -> IdTypes:
    """Those of a pandas, Polars or Arrow table's columns that are whole numbers or text."""
    if hasattr(table, "reset_index"):
        levels = [name for name in table.index.names if name is not None and name not in table]
        kinds = {name: table.index.get_level_values(name).dtype for name in levels}
        kinds |= {name if isinstance(name, str) else str(place + 1): kind
                  for place, (name, kind) in enumerate(table.dtypes.items())}  # fmt: skip
        kinds = {name: getattr(kind, "categories", kind) for name, kind in kinds.items()}
        names = {name: str(getattr(kind, "dtype", kind)) for name, kind in kinds.items()}
        for name in columns.values():  # Python's own integers, or lists of them
            if names.get(name) == "object" and name in table:
                names[name] = pandas().api.types.infer_dtype(table[name].head(1000).explode())
    else:
        schema = getattr(table, "schema", {})
        pairs = schema.items() if hasattr(schema, "items") else ((f.name, f.type) for f in schema)
        names = {name: str(kind) for name, kind in pairs}
    types = {}
    for role, column in columns.items():
        kind = names.get(column, "").lower()
        if match := re.fullmatch(r"(u?int(8|16|32|64))(\[pyarrow\])?", kind):
            types[role] = match[1]
        elif re.search(r"str|utf8|object", kind):
            types[role] = "str"
    return types


def save_id_types(folder: Path, types: IdTypes) -> None:
    if types:
        (folder / _ID_TYPES_FILE).write_text(json.dumps({"version": _ID_TYPES_VERSION, **types}))
    else:
        (folder / _ID_TYPES_FILE).unlink(missing_ok=True)


def load_id_types(folder: Path) -> IdTypes:
    path = folder / _ID_TYPES_FILE
    stored = json.loads(path.read_bytes()) if path.exists() else {}
    return {role: stored[role] for role in ("user", "item") if role in stored}


def typed_ids(ids: Sequence[str], kind: str | None, are_whole: bool) -> Any:
    """As the type that came in. From a file, that is what pandas would have read them as."""
    column = pandas().Series(ids, dtype=str)
    if kind == "str" or (kind is None and not are_whole):
        return column
    for integers in kind or "int64", "int64":  # a newer ID may not fit
        try:
            numbers = column.astype(integers)
        except (ValueError, OverflowError):
            continue
        if are_whole or numbers.astype(str).equals(column):
            return numbers
    return column


def answers_frame(
    rows: Sequence[Mapping[str, Any]],
    role: str,
    marks_popular: bool,
    types: IdTypes,
    whole: Mapping[str, bool],
) -> Any:
    """The table that `--out` writes, from the lines of `--json` for each "user" or "item"."""

    def for_each_item(values: Iterable[Any]) -> list[Any]:
        return [value for value, row in zip(values, rows, strict=True) for _ in row["items"]]

    askers = typed_ids(for_each_item(row[role] for row in rows), types.get(role), whole[role])
    items = [item for row in rows for item in row["items"]]
    table = {
        "user" if role == "user" else "similar_to": askers,
        "rank": [rank + 1 for row in rows for rank in range(len(row["items"]))],
        "item": typed_ids(items, types.get("item"), whole["item"]),
        "score": [score for row in rows for score in row["scores"]],
    }
    if marks_popular:
        table["popular"] = for_each_item(row.get("popular", False) for row in rows)
    for name in rows[0].get("columns", {}) if rows else ():
        cells = list(chain.from_iterable(row["columns"][name] for row in rows))
        table[f"item_{name}" if name in table else name] = cells
    return pandas().DataFrame(table)


def vectors_frame(path: Path, role: str, kind: str | None, are_whole: bool) -> Any:
    """Of a file that `hastu export` wrote as CSV. Its index has the IDs."""
    frame = pandas().read_csv(path, dtype={role: str}, keep_default_na=False)
    ids = [match[1] if (match := _GUARDED.fullmatch(id_)) else id_ for id_ in frame.pop(role)]
    return frame.astype("float32").set_index(typed_ids(ids, kind, are_whole).rename(role))


def comparison_frame(metrics: Mapping[str, Mapping[str, Any]]) -> Any:
    """A row for each run: its test's figures, its training, and the settings that differ."""
    rows, settings = {}, {}
    for name, run in metrics.items():
        figures = flattened(run.get("test") or {})
        rows[name] = figures | {
            key: run.get(key) for key in ("epochs", "train_seconds", "parameters")
        }
        settings[name] = dict(re.findall(r"^([\w/.]+) = (.*)$", run["config"], re.MULTILINE))
    for key in dict.fromkeys(chain.from_iterable(settings.values())):
        if len({each.get(key) for each in settings.values()}) > 1:
            for name, row in rows.items():
                row[key] = settings[name].get(key, "").strip("\"'") or None
    return pandas().DataFrame.from_dict(rows, orient="index").rename_axis("run")


def flattened(figures: Mapping[str, Any] | Sequence[Any], prefix: str = "") -> dict[str, float]:
    """The numbers at any depth, with names such as "validation/ndcg@10"."""
    flat: dict[str, float] = {}
    for key, value in figures.items() if isinstance(figures, Mapping) else enumerate(figures):
        if isinstance(value, dict | list):
            flat |= flattened(value, f"{prefix}{key}/")
        elif isinstance(value, int | float):
            flat[f"{prefix}{key}"] = value
    return flat
