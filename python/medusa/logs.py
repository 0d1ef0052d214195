"""Learning from a log, scoring a model on one, and finding its states.

A log is a history file's path, a data frame, a mapping of columns, a list of rows, or an array of observations.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Literal, TypedDict, TypeVar

from . import _native, arrays
from .files import about, log_bytes
from .model import Model
from .progress import Progress
from .records import Posterior, Record, Table, axes, literal, optional
from .spaces import Spaces

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from pandas import DataFrame
    from typing_extensions import Unpack

    from .arrays import Floats

T = TypeVar("T")


class LogOptions(TypedDict, total=False):
    """As the flags of `medusa learn`."""

    reliability: float
    step_length: str | float
    idle_action: Any
    until: Any
    progress: bool


class Score(Record):
    """How well a model explains a log."""

    log_likelihood: float
    """Of the observations given the actions, in nats."""
    log_likelihood_with_states: float | None = None
    episodes: int
    steps: int
    warnings: list[dict[str, Any]]


class Fit(Score):
    """What was learned from a log. The model's prior is the posterior, so learning can go on from it."""

    model: Model
    posterior: Posterior
    held_out_log_likelihood: float | None
    questions: Table
    units: Table
    """How each unit differs from the fleet."""

    def _summary(self) -> list[str]:
        warnings = [(f"line {own['line']}: " if "line" in own else "") + own["detail"] for own in self.warnings]
        head = f"Fit to {self.steps} steps, with log-likelihood {self.log_likelihood:.2f}"
        return [head, *(f"warning: {warning}" for warning in warnings)]

    def __repr__(self) -> str:
        return "\n".join([*self._summary(), repr(self.posterior.table())])

    def _repr_html_(self) -> str:
        from html import escape

        return "".join(f"<p>{escape(line)}</p>" for line in self._summary()) + self.posterior.table()._repr_html_()


class Smoothed:
    """The states of a log, given all that came before and after them.

    Each episode has a row for its start, and then one for the state that gave each observation.
    """

    def __init__(self, model: Model, episodes: list[tuple[str, list[str | None], list[int]]], data: bytes) -> None:
        self.model = model
        self.episodes = [name for name, times, _ in episodes for _ in times]
        self.steps = [step for _, times, _ in episodes for step in range(len(times))]
        self.times = [time for _, times, _ in episodes for time in times]
        states = model.states
        self.path = [states[state] for *_, path in episodes for state in path]
        """The likeliest sequence of states."""
        self.probabilities: Floats = arrays.unpack(data, -1, len(states))
        """As [row, state]."""

    def to_pandas(self) -> DataFrame:
        columns = {"episode": self.episodes, "step": self.steps, "time": self.times, "likeliest_path": self.path}
        chances = {f"p({name})": self.probabilities[:, at] for at, name in enumerate(self.model._spaces.states.names)}
        frame: DataFrame = optional("pandas").DataFrame({**columns, **chances})
        return frame

    def plot(self, ax: Axes | None = None) -> Axes:
        """Each state's probability over the rows."""
        ax, names = axes(ax), self.model._spaces.states.names
        ax.imshow(self.probabilities.T, aspect="auto", interpolation="nearest", cmap="Blues", vmin=0, vmax=1)
        places = range(0, len(names), 1 + len(names) // 20)
        ax.set_yticks(places, [literal(names[place]) for place in places])
        ax.set(xlabel="row", ylabel="state")
        return ax

    def __repr__(self) -> str:
        return f"<Smoothed: {len(self.steps)} rows of {len(self.model.states)} states>"


def conventions(spaces: Spaces, options: dict[str, Any]) -> dict[str, Any]:
    """The options as the text that Medusa reads."""
    times = {name: options[name] for name in ("step_length", "until") if options.get(name) is not None}
    texts = {name: time.isoformat() if hasattr(time, "isoformat") else str(time) for name, time in times.items()}
    return options | texts | {"idle_action": spaces.actions.optional_name(options.get("idle_action"))}


def _study(verb: str, call: Callable[..., T], model: Model, log: Any, options: dict[str, Any]) -> T:
    with about(log), Progress(verb, options.pop("progress", None)) as shown:
        return call(model._native, log_bytes(log, model._spaces), conventions(model._spaces, options), shown)


def learn(
    model: Model,
    log: Any,
    *,
    prior: dict[str, Any] | None = None,
    ask: int | None = None,
    method: Literal["smoothed", "classic"] | None = None,
    decay: float | None = None,
    seed: int = 0,
    **options: Unpack[LogOptions],
) -> Fit:
    """Learns a model's probabilities from a log. `ask` lists that many steps whose true state would teach most."""
    own = {"prior": model._prior_with(prior), "ask": ask, "learner": {"method": method, "decay": decay}, "seed": seed}
    learned, found = _study("learning", _native.learn, model, log, {**options, **own})
    found["model"] = Model._of(learned, model._spaces, found.pop("prior"))
    found["questions"] = Table(map(model._spaces.adopt, found["questions"]))
    return Fit(found | {"posterior": Posterior(found["posterior"]), "units": Table(found["units"])})


def score(model: Model, log: Any, **options: Unpack[LogOptions]) -> Score:
    """Judges a model on a log, and learns nothing."""
    return Score(_study("scoring", _native.score, model, log, {**options}))


def smooth(model: Model, log: Any, **options: Unpack[LogOptions]) -> Smoothed:
    """Each step's state probabilities under a model, and the likeliest path."""
    return Smoothed(model, *_study("smoothing", _native.smooth, model, log, {**options}))
