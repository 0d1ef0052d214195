"""A POMDP, from a file, arrays or functions."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import TYPE_CHECKING, Any

from . import _native, arrays
from .errors import InputError
from .files import Path, about, read_bytes
from .spaces import Spaces

if TYPE_CHECKING:
    from .arrays import Floats


class Model:
    """A POMDP, and in `prior` what is uncertain about it. With no prior, every row is a guess.

    `Model(text)` takes the text of a `.pomdp`, POMDPX or JSON file, or the JSON as a dict.
    """

    prior: dict[str, Any] | None

    def __init__(self, text: str | bytes | dict[str, Any]) -> None:
        if isinstance(text, os.PathLike) or isinstance(text, str) and os.path.isfile(text):
            raise InputError("Model takes a file's text; for its path, use Model.read")
        if isinstance(text, dict):
            import json

            text = json.dumps(text, default=lambda array: array.tolist())
        self._native = _native.Model(text.encode() if isinstance(text, str) else text)
        self._spaces, self.prior = Spaces.of(*self._native.names()), None

    @classmethod
    def _of(cls, native: _native.Model, spaces: Spaces, prior: dict[str, Any] | None) -> Model:
        model = cls.__new__(cls)
        model._native, model._spaces, model.prior = native, spaces, prior
        return model

    @classmethod
    def read(cls, path: Path) -> Model:
        """From a `.pomdp`, POMDPX or JSON file."""
        with about(path):
            return cls(read_bytes(path))

    @classmethod
    def world(cls, name: str) -> Model:
        """A built-in world as it truly is, with a prior that knows only its structure."""
        native, prior = _native.Model.world(name)
        return cls._of(native, Spaces.of(*native.names()), prior)

    @classmethod
    def from_arrays(
        cls,
        transitions: Any,
        sensors: Any,
        rewards: Any = None,
        *,
        discount: float = 0.95,
        start: Any = None,
        states: Iterable[Any] | None = None,
        actions: Iterable[Any] | None = None,
        observations: Iterable[Any] | None = None,
    ) -> Model:
        """From `transitions[action, state, next]`, `sensors[action, next, observation]` and `rewards[action, state]`.

        A table that is the same for all actions may be one matrix, and a sparse one a list of SciPy's matrices.
        Rewards may have further axes for the next state and the observation. Members that are not given are numbered.
        """
        transition_matrices = arrays.matrices("transitions", transitions)
        sensor_matrices = arrays.matrices("sensors", sensors)
        spaces = Spaces.of(
            range(transition_matrices[0].shape[0]) if states is None else states,
            range(max(len(transition_matrices), len(sensor_matrices))) if actions is None else actions,
            range(sensor_matrices[0].shape[1]) if observations is None else observations,
        )
        s, a, o = (len(space.names) for space in spaces)
        cells = [
            arrays.pack_table("transitions", transition_matrices, (a, s, s)),
            arrays.pack_table("sensors", sensor_matrices, (a, s, o)),
            arrays.pack_rewards(rewards, (a, s, s, o)),
        ]
        first = dict.fromkeys(spaces.states.names, 1 / s) if start is None else spaces.states.weights(start)
        if unknown := first.keys() - spaces.states.names:
            raise InputError(f"the start has {min(unknown)!r}, which is not one of the states")
        belief = [first.get(name, 0.0) for name in spaces.states.names]
        return cls._of(_native.Model.from_cells(spaces.names(), discount, belief, cells), spaces, None)

    @classmethod
    def from_functions(
        cls,
        *,
        actions: Iterable[Any],
        transition: Callable[[Any, Any], Any],
        observation: Callable[[Any, Any], Any],
        reward: Callable[..., float] | None = None,
        states: Iterable[Any] | None = None,
        observations: Iterable[Any] | None = None,
        start: Any = None,
        discount: float = 0.95,
    ) -> Model:
        """From `transition(state, action)`, `observation(action, next)` and `reward(state, action[, next])`.

        The first two return an outcome that is certain, a mapping from outcomes to probabilities, a `Dirichlet`'s
        draw or a `joint`, and `start` is one of those too. Members may be any hashable values. States that are
        not given are found from the start, and observations from the states.
        """
        from .functions import Tabulation

        table = Tabulation(states, actions, observations)
        table.fill(start, transition, observation, reward)
        spaces, cells = table.spaces(), [own.packed() for own in (table.transitions, table.sensors, table.rewards)]
        native = _native.Model.from_cells(spaces.names(), discount, table.start_belief(), cells)
        prior = table.prior(spaces)
        return cls._of(native if prior is None else native.under(prior), spaces, prior)

    @property
    def states(self) -> list[Any]:
        return self._spaces.states.values

    @property
    def actions(self) -> list[Any]:
        return self._spaces.actions.values

    @property
    def observations(self) -> list[Any]:
        return self._spaces.observations.values

    @property
    def discount(self) -> float:
        return self._native.discount

    @cached_property
    def start(self) -> Floats:
        return arrays.unpack(self._native.array("start"), -1)

    @cached_property
    def transitions(self) -> Floats:
        """Dense, as [action, state, next state]."""
        return arrays.unpack(self._native.array("transitions"), len(self.actions), len(self.states), -1)

    @cached_property
    def sensors(self) -> Floats:
        """Dense, as [action, next state, observation]."""
        return arrays.unpack(self._native.array("sensors"), len(self.actions), len(self.states), -1)

    @cached_property
    def rewards(self) -> Floats:
        """The expected reward of a step, as [action, state]."""
        return arrays.unpack(self._native.array("rewards"), len(self.actions), -1)

    def write(self, path: Path) -> None:
        """As JSON if the name ends in `.json`, and otherwise as `.pomdp`. Neither holds the prior."""
        data = self._native.file(os.fspath(path).lower().endswith(".json"))
        with open(path, "wb") as file:
            file.write(data)

    def _prior_with(self, given: dict[str, Any] | None) -> dict[str, Any] | None:
        """Dirichlets that are given replace the model's own prior, and other fields add to it."""
        if given is None:
            return self.prior
        return given if "dirichlets" in given else (self.prior or {}) | given

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self._native.file(True), [space.values for space in self._spaces], self.prior)

    def __repr__(self) -> str:
        sizes = ", ".join(f"{len(own.names)} {own.noun}{'s' * (len(own.names) != 1)}" for own in self._spaces)
        return f"<Model: {sizes}, discount {self.discount}>"


def experiment_spaces(names: list[list[str]], model: Model | None) -> Spaces:
    """An experiment's states, actions and observations: the `model`'s own values if it is given, or else names."""
    if model is None:
        return Spaces.of(*names)
    if model._spaces.names() != names:
        raise InputError("the model's states, actions and observations are not the experiment's")
    return model._spaces


def _unpickle(file: bytes, members: list[list[Any]], prior: dict[str, Any] | None) -> Model:
    return Model._of(_native.Model(file), Spaces.of(*members), prior)
