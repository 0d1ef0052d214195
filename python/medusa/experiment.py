"""Learning while acting."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any, Literal

from . import _native
from .episode import ExperimentEpisode, StartOptions, named
from .errors import InputError
from .files import Path, about, log_bytes
from .logs import conventions
from .model import Model, experiment_spaces
from .policy import Policy
from .records import Posterior, Record, Table, axes
from .services import EXPERIMENTS, Host, Link

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from typing_extensions import Unpack


class Experiment:
    """Learns a model's probabilities while it advises, and now and then asks an oracle for the state.

    It runs in this process, in a `database` if it is to be kept, or else in the service at `url`. The settings
    are those of the HTTP API, and `budget` is the oracle's. In this process the pace is lockstep by default, so the
    same seed and calls give the same advice. A call to a service is repeated for up to `patience` seconds.
    """

    def __init__(
        self,
        model: Model,
        *,
        name: str = "experiment",
        prior: dict[str, Any] | None = None,
        budget: int | None = None,
        learner: dict[str, Any] | None = None,
        oracle: dict[str, Any] | None = None,
        inbox: dict[str, Any] | None = None,
        pace: Literal["lockstep", "realtime"] | None = None,
        seed: int | None = None,
        database: Path | None = None,
        url: str | None = None,
        key: str | None = None,
        patience: float = 30,
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError(
                f"an experiment needs a Model, not {type(model).__name__}; see Model.read and Experiment.open"
            )
        self._spaces, self._is_temporary = model._spaces, url is None and database is None
        settings = {"name": name, "learner": learner, "oracle": oracle, "inbox": inbox, "seed": seed}
        body = self._settings(settings | {"pace": pace or (None if url else "lockstep")}, budget)
        body |= {"pomdp": model._native.file(True).decode(), "prior": model._prior_with(prior)}
        host = Host.choose(url, database, key, patience)
        self.id: str = Link(host, EXPERIMENTS).call("POST", body=body)["id"]
        self._link = Link(host, f"{EXPERIMENTS}/{self.id}")
        if self._is_temporary:
            self._link.delete_when_dropped()

    @classmethod
    def open(
        cls,
        place: Path,
        name: str | None = None,
        *,
        model: Model | None = None,
        key: str | None = None,
        patience: float = 30,
    ) -> Experiment:
        """Opens an experiment that exists: at its own URL, or by its name or id in a service or a database.

        Give its `model` to have your own states, actions and observations in place of their names.
        """
        place = os.fspath(place)
        if place.startswith(("http://", "https://")):
            url, _, own = place.partition(f"{EXPERIMENTS}/")
            host, own = Host.choose(url, None, key, patience), own.strip("/")
        else:
            if "://" not in place:
                os.stat(place)
            host, own = Host.choose(None, place, key, patience), ""
        self = cls.__new__(cls)
        self.id, self._is_temporary = own or _find(host, name), False
        self._link = Link(host, f"{EXPERIMENTS}/{self.id}")
        names = self._link.call("GET", "/names")
        self._spaces = experiment_spaces([names["states"], names["actions"], names["observations"]], model)
        return self

    @property
    def url(self) -> str | None:
        """For `Experiment.open` and `Controller`, if it is in a service."""
        return self._link.host.url and self._link.host.url + self._link.path

    def start_episode(self, **options: Unpack[StartOptions]) -> ExperimentEpisode:
        advice = self._link.call("POST", "/episodes", named(self._spaces, {**options}))
        return ExperimentEpisode(self._link, self._spaces, advice)

    def episode(self, id: str) -> ExperimentEpisode:
        """An earlier episode, to carry on, answer about or look back on."""
        advice = self._link.call("GET", f"/episodes/{_native.path_segment(str(id))}/action")
        return ExperimentEpisode(self._link, self._spaces, advice)

    def episodes(self) -> Table:
        """All episodes, newest first."""
        return Table(self._link.pages("/episodes"))

    def queries(self, status: Literal["open", "answered", "declined", "expired"] | None = "open") -> Table:
        """The oracle's inbox. Answer one with `experiment.episode(query.episode).answer(state, step=query.step)`."""
        return Table(map(self._spaces.adopt, self._link.pages("/queries", status=status)))

    def questions(self, limit: int = 10) -> Table:
        """The steps most worth asking about, best first. This uses none of the budget."""
        return Table(map(self._spaces.adopt, self._link.call("GET", "/questions", limit=limit)["items"]))

    def summary(self) -> Record:
        """Totals and settings."""
        return Record(self._link.call("GET"))

    def progress(self) -> Record:
        """Whether it has learned `enough`, the `regret` that is left, and `warnings` of a poor fit."""
        return Record(self._link.call("GET", "/progress"))

    def posterior(self, unit: str | None = None) -> Posterior:
        """What is known of each probability, for the whole fleet or for one unit."""
        return Posterior(self._link.call("GET", "/posterior", unit=unit))

    def units(self) -> Table:
        """How each unit differs from the fleet. Those that stand out most come first."""
        return Table(self._link.pages("/units"))

    def model(self, unit: str | None = None) -> Model:
        """The model with each probability at its posterior mean."""
        file = self._link.call("GET", "/model", raw=True, format="json", unit=unit)
        return Model._of(_native.Model(file), self._spaces, None)

    def policy(self, unit: str | None = None) -> Policy:
        """A policy for `model(unit)`, solved more thoroughly than the candidates that give advice."""
        model, file = self.model(unit), self._link.call("GET", "/policy", raw=True, format="alpha", unit=unit)
        return Policy(model, _native.Policy(model._native, "policy.alpha", file))

    def curves(self, points: int = 200) -> Table:
        """Totals at evenly spaced points, and the mean rewards between them."""
        return Table(self._link.call("GET", "/metrics", points=points)["items"])

    def plot(self, ax: Axes | None = None, points: int = 40) -> Axes:
        """The mean reward of a step, and the queries answered, as learning goes on."""
        ax, curve = axes(ax), [row for row in self.curves(points) if getattr(row, "step_reward", None) is not None]
        steps, queries = [row.steps for row in curve], ax.twinx()
        ax.plot(steps, [row.step_reward for row in curve], color="C0")
        queries.plot(steps, [row.queries for row in curve], color="C1")
        ax.set_xlabel("steps")
        ax.set_ylabel("mean reward of a step", color="C0")
        queries.set_ylabel("queries answered", color="C1")
        return ax

    def history(self) -> Table:
        """All steps and answers, by name, as the rows of a history file."""
        import json

        return Table(map(json.loads, self._link.call("GET", "/history", raw=True, format="jsonl").splitlines()))

    def write_history(self, path: Path) -> None:
        """As JSON Lines if the name ends in `.jsonl`, and otherwise as CSV."""
        layout = "jsonl" if os.fspath(path).lower().endswith(".jsonl") else "csv"
        data = self._link.call("GET", "/history", raw=True, format=layout)
        with open(path, "wb") as file:
            file.write(data)

    def import_history(
        self, log: Any, *, episode: str | None = None, step_length: str | float | None = None, idle_action: Any = None
    ) -> Record:
        """Adds all of a log or none. It takes what `medusa.learn` does, and skips rows that are held already."""
        options = conventions(self._spaces, {"step_length": step_length, "idle_action": idle_action})
        with about(log):
            return Record(self._link.call("POST", "/history", log_bytes(log, self._spaces), episode=episode, **options))

    def configure(self, *, budget: int | None = None, **settings: Any) -> Record:
        """Changes `name`, `learner`, `oracle`, `inbox` or `pace`. Within them, `None` restores a default."""
        return Record(self._link.call("PATCH", body=self._settings(settings, budget)))

    def delete(self) -> None:
        """Deletes the experiment, with all its history."""
        self._link.call("DELETE", raw=True)

    def _settings(self, settings: dict[str, Any], budget: int | None) -> dict[str, Any]:
        if self._is_temporary and settings.get("pace", "lockstep") != "lockstep":
            raise InputError("a pace other than lockstep needs a database or a url")
        if budget is not None:
            settings["oracle"] = {**(settings.get("oracle") or {}), "budget": budget}
        if risky := (settings.get("learner") or {}).get("never_explore"):
            settings["learner"] = {**settings["learner"], "never_explore": self._spaces.actions.all_names(risky)}
        return settings

    def __repr__(self) -> str:
        return f"<Experiment {self.url or self.id}>"

    def _repr_html_(self) -> str:
        totals = vars(self.summary())
        shown = {field: totals[field] for field in ("name", "episodes", "steps", "queries", "total_reward")}
        return Table([shown])._repr_html_() + self.posterior()._repr_html_()


def _find(host: Host, name: str | None) -> str:
    """The id of the only experiment that matches."""
    held = list(Link(host, EXPERIMENTS).pages())
    found = [own for own in held if name in (None, own["id"], own["name"])]
    if len(found) != 1:
        listed = ", ".join(f"{own['name']!r} ({own['id']})" for own in (found or held)[:10]) or "none"
        raise InputError(f"{len(found)} experiments match; give the name or id of one of these: {listed}")
    return str(found[0]["id"])
