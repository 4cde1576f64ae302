"""Answers for many users or items at once, which the command gives."""

import json
import os
import tempfile
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hastu import _command, _frames
from hastu._engine import Answer, Id, spell_columns, spell_ids
from hastu._logs import table_flags

Ids = Iterable[Id] | str | os.PathLike[str] | None  # or a file of them


def _quoted(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def _list_flags(name: str, values: Iterable[str]) -> list[str]:
    """An option a value, as a CSV list of one. The comma keeps it from matching a quoted ID."""
    return [f"--{name}={_quoted(value)}," for value in values]


def _id_file(name: str, ids: Ids, folder: str) -> str | os.PathLike[str] | None:
    if ids is None or isinstance(ids, str | os.PathLike):
        return ids
    path = Path(folder, name)
    path.write_text("id\n" + "".join(_quoted(id_) + "\n" for id_ in spell_ids(name, ids)), "utf-8")
    return path


def _answer_of(row: Mapping[str, Any]) -> Answer:
    unknown = row.get("unknown_items", []), row.get("unknown_features", [])
    rest = row.get("columns", {}), row.get("popular", False)
    return Answer(row["items"], row["scores"], [], *unknown, *rest)


@dataclass(frozen=True)
class Batch:
    run: Path
    device: str
    items: object

    def recommend(self, data: object, *, users: Ids = None, **options: Any) -> Any:
        with tempfile.TemporaryDirectory(prefix="hastu-") as folder:
            options |= {"all": users is None, "users": _id_file("users", users, folder)}
            return self._ask("recommend", "user", data, **options)

    def similar(self, **options: Any) -> Any:
        return self._ask("similar", "item", None, all=True, **options)

    def _ask(
        self,
        command: str,
        role: str,
        data: object,
        *,
        exclude: Iterable[Id] | None = None,
        only: Ids = None,
        cap: Mapping[str, int] | None = None,
        show: str | Iterable[str] | None = None,
        as_frame: bool = False,
        out: str | os.PathLike[str] | None = None,
        progress: bool = True,
        **options: Any,
    ) -> Any:
        if as_frame:
            _frames.pandas()
        items = options.pop("items", self.items)
        flags = _command.flags({"device": self.device, "out": out, "json": out is None, **options})
        flags += _list_flags("exclude", spell_ids("exclude", exclude))
        flags += _list_flags("show", spell_columns(show))
        flags += [f"--cap={column}={most}" for column, most in (cap or {}).items()]
        facts: dict[str, Any] = {}
        with (
            tempfile.TemporaryDirectory(prefix="hastu-") as folder,
            table_flags(data=data, items=items) as tables,
        ):
            flags += _command.flags({"only": _id_file("only", only, folder)})
            output = _command.run([command, str(self.run), *flags, *tables], progress, facts.update)
        if out is not None:
            return None
        rows = [json.loads(line) for line in output.splitlines()]
        if not as_frame:
            return {row[role]: _answer_of(row) for row in rows}
        types = _frames.load_id_types(self.run)
        types |= _frames.id_types_of(data, facts.get("id_columns", {}))
        marks_popular = bool(options.get("or_popular"))
        return _frames.answers_frame(rows, role, marks_popular, types, facts["whole_ids"])
