"""Paths, and logs in memory as the files that Medusa reads."""

from __future__ import annotations

import io
import math
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from .errors import InputError
from .records import Table
from .spaces import Space, Spaces

Path = str | os.PathLike[str]


def read_bytes(path: Path) -> bytes:
    with open(os.fspath(path), "rb") as file:
        return file.read()


@contextmanager
def about(source: Any) -> Iterator[None]:
    """Says in an error which file is meant, or what a line is in a log that is no file."""
    try:
        yield
    except InputError as error:
        if isinstance(source, str | os.PathLike):
            lines = [
                f"{os.fspath(source)}: {line}" if line.startswith("line") else line for line in str(error).split("\n")
            ]
            raise InputError("\n".join(lines)) from None
        if str(error).startswith("line") and not isinstance(source, bytes):
            raise InputError(f"{error}\nline 2 is the log's first row") from None
        raise


def log_bytes(log: Any, spaces: Spaces) -> bytes:
    """From a path, a file's bytes, a data frame, a mapping of columns, a list of rows, or observations alone."""
    if isinstance(log, str | os.PathLike):
        return read_bytes(log)
    if isinstance(log, bytes):
        return log
    import csv

    states, actions, observations = spaces
    space_of = {"state": states, "states": states, "next_state": states, "start": states}
    space_of |= {"action": actions, "advised": actions, "oracle_action": actions, "start_sensor": actions}
    space_of |= {"observation": observations, "likelihoods": observations, "start_observation": observations}
    columns = _columns(log)
    if len({len(column) for column in columns.values()}) > 1:
        lengths = ", ".join(f"{title} has {len(column)}" for title, column in columns.items())
        raise InputError(f"the log's columns differ in length: {lengths}")
    cells = [_cells(str(title).strip().lower(), column, space_of) for title, column in columns.items()]
    if len(cells) == 1:
        # A blank row would be skipped, and with it a step.
        cells = [cells[0], [1] * len(cells[0])]
        columns["episode"] = []
    text = io.StringIO()
    csv.writer(text).writerows([columns, *zip(*cells, strict=True)])
    return text.getvalue().encode()


def _columns(log: Any) -> dict[Any, list[Any]]:
    if isinstance(log, Mapping):
        return {title: _listed(column) for title, column in log.items()}
    if hasattr(log, "columns"):
        # An index with a name, such as the episode or the time, is data too.
        if any(name is not None and name not in log.columns for name in getattr(getattr(log, "index", 0), "names", [])):
            log = log.reset_index()
        return {title: _listed(log[title]) for title in log.columns}
    if titles := getattr(getattr(log, "dtype", None), "names", None):
        return {title: _listed(log[title]) for title in titles}
    rows = _listed(log[:, 0] if getattr(log, "shape", ())[1:] == (1,) else log)
    rows = [vars(row) for row in rows] if isinstance(log, Table) else rows
    if rows and isinstance(rows[0], Mapping):
        titles = dict.fromkeys(title for row in rows for title in row)
        return {title: [row.get(title) for row in rows] for title in titles}
    return {"observation": rows}


def _listed(column: Any) -> list[Any]:
    if getattr(getattr(column, "dtype", None), "kind", "") == "M" and not hasattr(column, "index"):
        # NumPy's finest times would come out as plain numbers.
        column = column.astype("datetime64[us]")
    return list(column.tolist() if hasattr(column, "tolist") else column)


def _cells(title: str, column: list[Any], space_of: dict[str, Space]) -> list[Any]:
    space = space_of.get(title)
    kinds = set(map(type, column))
    if space is None and kinds <= {str, int, bool, type(None)}:
        return column
    if space is not None and title not in ("states", "start", "likelihoods") and kinds <= {str, int}:
        names = {value: space.name(value) for value in set(column)}
        return [names[value] for value in column]
    return [None if _is_missing(value) else _cell(title, value, space) for value in column]


def _is_missing(value: Any) -> bool:
    return (
        value is None or type(value).__name__ in ("NAType", "NaTType") or isinstance(value, float) and math.isnan(value)
    )


def _cell(title: str, value: Any, space: Space | None) -> Any:
    if space is None:
        if not isinstance(value, dict | list):
            return value.isoformat() if hasattr(value, "isoformat") else value
    elif title not in ("states", "start", "likelihoods") or isinstance(value, str):
        return space.name(value)
    else:
        value = space.all_names(value) if title == "states" else space.weights(value)
    import json

    return json.dumps(value, default=float)
