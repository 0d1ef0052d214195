"""The control loop, which is the same in an experiment and under a controller."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, TypedDict

from . import _native
from .errors import InputError
from .records import Advice, Table
from .spaces import Spaces

if TYPE_CHECKING:
    from typing_extensions import Unpack

    from .services import Link


class Moment(TypedDict, total=False):
    """What goes with a start or a report."""

    allowed_actions: Iterable[Any]
    time: Any
    """On your own clock. With `context`, it tells the oracle which moment is meant."""
    context: Mapping[str, str]


class StartOptions(Moment, total=False):
    id: str
    unit: str
    """The robot, user or asset that the episode belongs to."""
    rewards: Iterable[Mapping[str, Any]]
    """Entries as in a JSON model, applied after its own, for this episode alone."""
    start: Any
    """The start belief, as a mapping, an array or one state."""
    learn: bool
    explore: bool


class ReportOptions(Moment, total=False):
    likelihoods: Any
    """In place of the observation: a recogniser's likelihood of each, as a mapping or an array."""
    other_likelihood: float
    readings: Mapping[str, Any]
    """In place of the observation: what some of the model's named sensors gave."""
    next_state: Any


def named(spaces: Spaces, fields: dict[str, Any]) -> dict[str, Any]:
    """A start's or a report's fields, with names in place of the user's own values. The API checks them."""
    states, actions, observations = spaces
    converters: dict[str, Any] = {
        "allowed_actions": actions.all_names,
        "time": lambda time: time.isoformat() if hasattr(time, "isoformat") else str(time),
        "context": lambda context: {key: str(note) for key, note in context.items()},
        "id": str,
        "unit": str,
        "rewards": lambda entries: [_named_reward(spaces, entry) for entry in entries],
        "readings": dict,
        "start": states.weights,
        "likelihoods": observations.weights,
        "next_state": states.name,
    }
    given = {field: value for field, value in fields.items() if value is not None}
    return {field: converters[field](value) if field in converters else value for field, value in given.items()}


def _named_reward(spaces: Spaces, entry: Mapping[str, Any]) -> dict[str, Any]:
    states, actions, observations = spaces
    space_of = {"action": actions, "state": states, "next_state": states, "observation": observations}

    def convert(field: str, value: Any) -> Any:
        if (space := space_of.get(field.removesuffix("s"))) is None:
            return value
        return space.all_names(value) if field.endswith("s") or isinstance(value, list) else space.optional_name(value)

    return {field: convert(field, value) for field, value in entry.items()}


class Episode(ABC):
    """One run of a robot. Do `advice.action`, and `report` what came of it."""

    def __init__(self, spaces: Spaces, advice: dict[str, Any]) -> None:
        self._spaces, self._is_plain = spaces, spaces.states.is_plain and spaces.actions.is_plain
        self.id: str = advice["episode"]
        self._take(advice)

    @abstractmethod
    def _report(self, body: dict[str, Any]) -> dict[str, Any]: ...

    @abstractmethod
    def _answer(self, step: int, body: dict[str, Any]) -> dict[str, Any]: ...

    def _take(self, advice: dict[str, Any]) -> Advice:
        self.advice = Advice(advice if self._is_plain else self._spaces.adopt(advice))
        return self.advice

    @property
    def done(self) -> bool:
        return self.advice.action is None

    def report(
        self,
        observation: Any = None,
        *,
        reward: float | None = None,
        done: bool = False,
        action: Any = None,
        **options: Unpack[ReportOptions],
    ) -> Advice:
        """Reports the present step, and returns advice for the next. `action` is what was done, if not as advised."""
        _, actions, observations = self._spaces
        if action is None and (action := self.advice.action) is None:
            raise InputError(f"the episode {self.id!r} is done; start another")
        seen = None if observation is None else observations.name(observation)
        body = {"action": actions.name(action), "observation": seen, "reward": reward, "done": done}
        return self._take(self._report(body | named(self._spaces, {**options}) if options else body))

    def answer(
        self,
        state: Any = None,
        *,
        step: int | None = None,
        states: Iterable[Any] | None = None,
        action: Any = None,
        declined: bool | None = None,
        source: str | None = None,
        reliability: float | None = None,
    ) -> Advice:
        """Says what the state is, or was at an earlier `step`, and may revise the advice.

        Or else it says that the state is one of `states`, or which `action` the oracle would have taken.
        """
        space = self._spaces.states
        body: dict[str, Any] = {"state": space.optional_name(state), "states": space.all_names(states)}
        body["action"] = self._spaces.actions.optional_name(action)
        body |= {"declined": declined, "source": source, "reliability": reliability}
        return self._take(self._answer(self.advice.step if step is None else step, body))

    def __repr__(self) -> str:
        doing = "done" if self.done else f"action {self.advice.action!r}{', with a query' * bool(self.advice.query)}"
        return f"<Episode {self.id!r} at step {self.advice.step}: {doing}>"


class ExperimentEpisode(Episode):
    """An episode of an `Experiment`, whose earlier steps can be read and corrected."""

    def __init__(self, link: Link, spaces: Spaces, advice: dict[str, Any]) -> None:
        super().__init__(spaces, advice)
        self._link, self._path = link, f"/episodes/{_native.path_segment(self.id)}"
        self._call, self._reports = link.service.call, f"{link.path}{self._path}/observations"

    def _report(self, body: dict[str, Any]) -> Any:
        body["step"] = self.advice.step
        return self._call("POST", self._reports, body)

    def _answer(self, step: int, body: dict[str, Any]) -> Any:
        return self._link.call("PUT", f"{self._path}/queries/{step}", body)

    def retract(self, step: int, source: str | None = None) -> Advice:
        """Takes back the answers about a step, or only one source's."""
        return self._take(self._link.call("DELETE", f"{self._path}/queries/{step}", source=source))

    def values(self) -> Table:
        """Each action's value now, with its 95% interval and its chance of being best."""
        return Table(map(self._spaces.adopt, self._link.call("GET", f"{self._path}/values")["items"]))

    def steps(self) -> Table:
        """All steps, with their advice, beliefs, answers and smoothed states."""
        return Table(map(self._spaces.adopt, self._link.pages(f"{self._path}/steps")))

    def set_learn(self, learn: bool) -> None:
        """Takes the episode out of the posterior, or puts it back."""
        self._link.call("PATCH", self._path, {"learn": learn})
