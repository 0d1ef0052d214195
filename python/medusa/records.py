"""The API's replies as objects, with tables and plots."""

from __future__ import annotations

import importlib
import reprlib
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame

# Longer tables are cut short when they are shown, and so are plots.
MOST_ROWS_SHOWN = 30


def optional(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        raise ModuleNotFoundError(f"this needs {error.name}: pip install {error.name}", name=error.name) from None


def brief(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) < 1000 else f"{value:.1f}"
    if isinstance(value, dict | list):
        pairs = isinstance(value, dict)
        items = [f"{own!r}: {brief(value[own])}" if pairs else brief(own) for own in list(value)[:4]]
        return ("{%s}" if pairs else "[%s]") % ", ".join(items + ["..."] * (len(value) > 4))
    return repr(value) if isinstance(value, str | Record) else reprlib.repr(value)


class Record:
    """Has the fields of one of the API's replies as attributes. `vars(record)` is their dict."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self.__dict__ = fields

    if TYPE_CHECKING:

        def __getattr__(self, field: str) -> Any: ...

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(self) == vars(other)

    def __repr__(self) -> str:
        fields = (f"{name}={brief(value)}" for name, value in vars(self).items() if value not in (None, [], {}))
        return f"{type(self).__name__}({', '.join(fields)})"


class Table(list[Record]):
    """A list of records that prints as a table. A field that one of them lacks is `None` there."""

    def __init__(self, rows: Iterable[dict[str, Any]] = ()) -> None:
        rows = list(rows)
        blank = dict.fromkeys(field for row in rows for field in row)
        super().__init__(Record(blank | row) for row in rows)

    def to_pandas(self) -> DataFrame:
        frame: DataFrame = optional("pandas").DataFrame([vars(row) for row in self])
        return frame

    def _shown(self) -> tuple[list[list[str]], str]:
        """The titles and the first rows as text, and a note on the rest."""
        rows = [vars(row) for row in self[:MOST_ROWS_SHOWN]]
        titles = [title for title in rows[0] if any(row[title] not in (None, [], {}) for row in rows)] if rows else []
        cells = [
            ["" if row[t] is None else row[t] if type(row[t]) is str else brief(row[t]) for t in titles] for row in rows
        ]
        rest = len(self) - len(rows)
        return [titles, *cells], f"and {rest} more" if rest else "" if rows else "no rows"

    def __repr__(self) -> str:
        rows, note = self._shown()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = ["  ".join(map(str.ljust, row, widths)).rstrip() for row in rows]
        return "\n".join(filter(None, [*lines, note]))

    def _repr_html_(self) -> str:
        from html import escape

        rows, note = self._shown()
        tags = ["th", *["td"] * (len(rows) - 1)]
        lines = ("".join(f"<{t}>{escape(cell)}</{t}>" for cell in row) for t, row in zip(tags, rows, strict=True))
        return f"<table>{''.join(f'<tr>{line}</tr>' for line in lines)}</table>{note}"


class Advice(Record):
    """What to do at a step."""

    episode: str
    step: int
    action: Any = None
    """`None` once the episode is done."""
    probability: float | None = None
    exploratory: bool
    belief: dict[Any, float]
    """The ten likeliest states, likeliest first."""
    lag: int
    query: dict[str, str] | None = None
    """Why the oracle should be asked for this step's state, if it should."""
    warnings: list[str]
    offline: bool = False
    """Whether it comes from a controller's copy, since the service's was late."""


class Posterior(Record):
    """What is known of every probability that is being learned. `posterior["slip"]` maps its components to means."""

    steps: int
    dirichlets: list[dict[str, Any]]

    def __getitem__(self, name: str) -> dict[str, float]:
        for own in self.dirichlets:
            if own["name"] == name:
                return dict(zip(own["components"], own["mean"], strict=True))
        raise KeyError(f"no Dirichlet is named {name!r}; there are {brief([own['name'] for own in self.dirichlets])}")

    def table(self) -> Table:
        """Each probability's prior mean, posterior mean and 95% interval."""
        return Table(
            {
                "dirichlet": own["name"],
                "component": name,
                "prior": count / total,
                "mean": mean,
                "low": low,
                "high": high,
            }
            for own in self.dirichlets
            for total in [sum(own["prior"])]
            for name, count, mean, low, high in zip(
                own["components"], own["prior"], own["mean"], own["low"], own["high"], strict=True
            )
        )

    def plot(self, ax: Axes | None = None) -> Axes:
        """The intervals of the probabilities that moved furthest from the prior."""
        moved = sorted(enumerate(self.table()), key=lambda pair: -abs(pair[1].mean - pair[1].prior))
        rows = [row for _, row in sorted(moved[:MOST_ROWS_SHOWN])]
        ax, places = axes(ax, height=1.2 + 0.28 * len(rows)), range(len(rows))
        ax.hlines(places, [row.low for row in rows], [row.high for row in rows], label="95% interval")
        ax.plot([row.mean for row in rows], places, "o", label="learned")
        ax.plot([row.prior for row in rows], places, "x", color="gray", label="prior")
        ax.set_yticks(places, [literal(f"{row.dirichlet}: {row.component}") for row in rows])
        ax.set(xlim=(0, 1), ylim=(max(len(rows), 1) - 0.5, -0.5), xlabel="probability")
        ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncol=3, frameon=False)
        return ax

    def __repr__(self) -> str:
        return f"Posterior after {self.steps} steps\n{self.table()!r}"

    def _repr_html_(self) -> str:
        return f"<p>Posterior after {self.steps} steps</p>{self.table()._repr_html_()}"


def axes(given: Axes | None, height: float = 3.5) -> Axes:
    return given or optional("matplotlib.pyplot").subplots(figsize=(7, height), constrained_layout=True)[1]


def literal(text: str) -> str:
    """Keeps Matplotlib from reading a name as a formula."""
    return text.replace("$", r"\$")
