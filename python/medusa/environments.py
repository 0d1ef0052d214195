"""Running Gymnasium environments, and a model as one."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from . import _native
from .controller import Controller
from .episode import StartOptions
from .experiment import Experiment
from .model import Model
from .progress import Progress

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Simulator:
    """Plays a model as the world, with Gymnasium's `reset` and `step`. An episode is cut off after `steps`."""

    def __init__(self, model: Model, steps: int = 100, seed: int | None = None) -> None:
        self.model, self.steps = model, steps
        self.reset(seed=int.from_bytes(os.urandom(7), "little") if seed is None else seed)

    def reset(self, *, seed: int | None = None) -> tuple[None, dict[str, Any]]:
        """Nothing is observed before the first action."""
        if seed is not None:
            self._native = _native.Simulator(self.model._native, seed)
        self.state, self._taken = self.model.states[self._native.reset()], 0
        return None, {"state": self.state}

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        states, actions, observations = self.model._spaces
        state, seen, reward = self._native.step(actions.name(action))
        self.state, self._taken = states.values[state], self._taken + 1
        return observations.values[seen], reward, False, self._taken >= self.steps, {"state": self.state}

    def __repr__(self) -> str:
        return f"<Simulator in state {self.state!r}>"


def run(
    env: Any,
    agent: Experiment | Controller,
    episodes: int = 1,
    *,
    steps: int | None = None,
    oracle: Callable[[Any], Any] | None = None,
    observe: Callable[[Any], Any] | None = None,
    locate: Callable[[Any], Any] | None = None,
    seed: int | None = None,
    progress: bool | None = None,
    **options: Unpack[StartOptions],
) -> list[float]:
    """Plays episodes of a Gymnasium environment, of at most `steps`, and returns each one's total reward.

    `oracle(env)` gives the true state when it is asked for; by default that is `info["state"]`, if there is one.
    `observe` turns the environment's observation into the model's, and `locate` turns the one from `reset` into a
    start belief. A `Discrete` environment gets an action that is no number by its place among the model's.
    """
    actions, space = agent._spaces.actions, getattr(env, "action_space", None)
    played = {action: action for action in actions.values}
    if hasattr(space, "n") and not all(hasattr(action, "__index__") for action in actions.values):
        played = {action: int(getattr(space, "start", 0)) + place for action, place in actions.indices.items()}
    totals: list[float] = []
    with Progress("running", progress) as show:
        for number in range(episodes):
            seen, info = env.reset(seed=seed if number == 0 else None)
            start: StartOptions = options if locate is None else {**options, "start": locate(seen)}
            episode, total, status = agent.start_episode(**start), 0.0, f"episode {number + 1} of {episodes}"
            while True:
                show(status)
                if episode.advice.query and (state := oracle(env) if oracle else info.get("state")) is not None:
                    episode.answer(state)
                if episode.done:
                    break
                seen, reward, ended, cut_off, info = env.step(played[episode.advice.action])
                done = bool(ended or cut_off) or steps is not None and episode.advice.step + 1 >= steps
                episode.report(observe(seen) if observe else seen, reward=float(reward), done=done)
                total += float(reward)
            totals.append(total)
    return totals
