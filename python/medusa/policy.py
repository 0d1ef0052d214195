"""Solving a model, and following and evaluating its policy."""

from __future__ import annotations

from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

from . import _native, arrays
from .files import Path, read_bytes
from .model import Model
from .progress import Progress
from .records import Record

if TYPE_CHECKING:
    from .arrays import Floats

Method = Literal["point-based", "exact", "monahan", "one-pass", "relaxed-region", "linear-support", "qmdp"]


class Policy:
    """At each belief, the action of the highest alpha vector. A belief is a mapping, an array or one state."""

    def __init__(self, model: Model, native: _native.Policy) -> None:
        self.model, self._native = model, native

    @classmethod
    def read(cls, path: Path, model: Model) -> Policy:
        """From an `.alpha` or `.policy` file."""
        return cls(model, _native.Policy(model._native, path, read_bytes(path)))

    def write(self, path: Path) -> None:
        """As `.alpha`, `.policy` or `.pg`, or its graph as `.svg` or `.dot`."""
        self._native.write(path)

    def action(self, belief: Any) -> Any:
        return self.model.actions[self._native.best(self.model._spaces.states.weights(belief))[0]]

    def value(self, belief: Any) -> float:
        return self._native.best(self.model._spaces.states.weights(belief))[1]

    def executor(self, start: Any = None) -> Executor:
        """Begins an episode that follows this policy, and learns nothing."""
        return Executor(self, start)

    @cached_property
    def actions(self) -> list[Any]:
        """Each vector's action."""
        return [self.model.actions[action] for action in self._native.actions()]

    @cached_property
    def vectors(self) -> Floats:
        """As [vector, state]."""
        return arrays.unpack(self._native.vectors(), -1, len(self.model.states))

    def __repr__(self) -> str:
        return f"<Policy: {len(self.actions)} vectors>"


class Executor:
    """Keeps a belief with a policy's model. `action` is what to do now."""

    def __init__(self, policy: Policy, start: Any = None) -> None:
        self._spaces = policy.model._spaces
        self._native = _native.Executor(policy._native, None if start is None else self._spaces.states.weights(start))
        self.action = self._spaces.actions.values[self._native.action()]

    def step(self, observation: Any = None, *, action: Any = None, readings: dict[str, Any] | None = None) -> Any:
        """Takes in what followed an action, by default the policy's, and returns the next."""
        _, actions, observations = self._spaces
        taken = actions.name(self.action if action is None else action)
        self.action = actions.values[self._native.step(taken, observations.optional_name(observation), readings)]
        return self.action

    @property
    def belief(self) -> dict[Any, float]:
        """The states that are possible."""
        return {self._spaces.states.values[state]: chance for state, chance in self._native.belief()}

    def __repr__(self) -> str:
        return f"<Executor: action {self.action!r}>"


class Solution(Record):
    """A policy, with proven bounds on the optimal value at the start belief."""

    lower: float
    upper: float
    stopped: str
    policy: Policy


class Evaluation(Record):
    """A discounted return. The interval is a 95% one if it was simulated, and is proven if it was computed."""

    mean: float
    low: float
    high: float
    runs: int | None
    steps: int | None


def solve(
    model: Model,
    *,
    method: Method | None = None,
    horizon: int | None = None,
    time_limit: float | None = None,
    precision: float | None = None,
    target: float | None = None,
    threads: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Solution:
    """Solves until the bounds are within `precision`, the lower reaches `target`, or the seconds are up.

    The default method is point-based with 10 seconds, or else exact if there is a `horizon`.
    """
    options: dict[str, Any] = {"method": method, "horizon": horizon, "time_limit": time_limit, "precision": precision}
    with Progress("solving", progress) as shown:
        policy, found = _native.solve(
            model._native, options | {"target": target, "threads": threads, "seed": seed}, shown
        )
    return Solution(found | {"policy": Policy(model, policy)})


def evaluate(
    world: Model,
    policy: Policy | Solution,
    *,
    runs: int = 2000,
    horizon: int | None = None,
    seed: int = 0,
    progress: bool | None = None,
) -> Evaluation:
    """The policy's return in `world`. It keeps its belief with its own model, which may be another."""
    native = (policy.policy if isinstance(policy, Solution) else policy)._native
    with Progress("evaluating", progress) as shown:
        return Evaluation(native.evaluate(world._native, {"runs": runs, "horizon": horizon, "seed": seed}, shown))
