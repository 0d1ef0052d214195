"""Calls a model's functions for every row, and gathers what they say as cells and as a prior."""

from __future__ import annotations

import inspect
from array import array
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from .errors import InputError
from .outcomes import Dirichlet, Draw
from .spaces import Space, Spaces

ANY = -1
# A search for states that finds more than a model may have would otherwise never end.
MOST_STATES = 1_000_000


class Cells:
    """The entries of an array that are not zero."""

    def __init__(self) -> None:
        self.places, self.values = array("q"), array("d")

    def add(self, place: tuple[int, ...], value: float) -> None:
        self.values.append(value)
        self.places.extend(place)

    def packed(self) -> tuple[bytes, bytes]:
        return self.places.tobytes(), self.values.tobytes()


class Members:
    """A space that is given, or else grows by each new outcome."""

    def __init__(self, noun: str, given: Iterable[Any] | None) -> None:
        space = Space(noun, () if given is None else given)
        self.noun, self.values, self.indices, self.is_open = noun, space.values, space.indices, given is None

    def index(self, value: Any) -> int:
        index = self.indices.get(value)
        if index is None:
            if value is None or not self.is_open:
                raise InputError(f"{value!r} is not one of the {self.noun}s")
            if len(self.values) == MOST_STATES:
                raise InputError(f"more than {MOST_STATES:,} {self.noun}s can be reached")
            index = self.indices[value] = len(self.values)
            self.values.append(value)
        return index


class Tabulation:
    def __init__(self, states: Iterable[Any] | None, actions: Iterable[Any], observations: Iterable[Any] | None):
        self.states, self.observations = Members("state", states), Members("observation", observations)
        self.actions = list(actions)
        self.transitions, self.sensors, self.rewards = Cells(), Cells(), Cells()
        self.start: dict[int, float] = {}
        self.dirichlets: dict[str, Dirichlet] = {}
        # Each drawn row, with its states or observations by index, and the actions that it is the same for.
        self.drawn: dict[tuple[str, int, tuple[str, ...], tuple[int, ...]], list[int]] = {}

    def fill(self, start: Any, transition: Callable[..., Any], observation: Callable[..., Any], reward: Any) -> None:
        if start is not None:
            for first, chance in self.row("start", ANY, ANY, start):
                self.start[first] = self.start.get(first, 0.0) + chance
        elif self.states.is_open:
            raise InputError("give the states, or a start from which to find them")
        sees_next = reward is not None and takes(reward, 3)
        # The list of states may grow as this goes.
        for s, state in enumerate(self.states.values):
            for a, action in enumerate(self.actions):
                reached = self.ask(self.transitions, "transitions", (a, s), transition, state, action)
                self.ask(self.sensors, "observations", (a, s), observation, action, state)
                if sees_next:
                    self.reward(a, s, {n: reward(state, action, self.states.values[n]) for n in reached})
                elif reward is not None:
                    self.reward(a, s, {ANY: reward(state, action)})

    def ask(self, cells: Cells, table: str, row: tuple[int, int], function: Any, *arguments: Any) -> list[int]:
        """Adds one row, and returns its outcomes."""
        given = function(*arguments)
        try:
            outcomes = self.row(table, *row, given)
            for outcome, chance in outcomes:
                cells.add((*row, outcome), chance)
        except (InputError, TypeError) as error:
            call = f"{'transition' if table == 'transitions' else 'observation'}{arguments!r}"
            raise InputError(f"in what {call} returned: {error}") from None
        return [outcome for outcome, _ in outcomes]

    def row(self, table: str, action: int, state: int, given: Any) -> list[tuple[int, float]]:
        index = (self.observations if table == "observations" else self.states).index
        if isinstance(given, Mapping):
            return [(index(outcome), chance) for outcome, chance in given.items() if chance != 0]
        if not isinstance(given, Draw):
            return [(index(given), 1.0)]
        for factor in given.factors:
            if self.dirichlets.setdefault(factor.name, factor).counts != factor.counts:
                raise InputError(f"two different Dirichlets are named {factor.name!r}")
        factors, outcomes = tuple(factor.name for factor in given.factors), tuple(map(index, given.outcomes))
        self.drawn.setdefault((table, state, factors, outcomes), []).append(action)
        # The prior's mean takes the place of these numbers.
        return [(outcome, 1 / len(outcomes)) for outcome in outcomes]

    def reward(self, action: int, state: int, by_next: dict[int, Any]) -> None:
        """The commonest reward also stands for the next states that the transitions do not name."""
        rewards = list(by_next.values())
        usual = max(rewards, key=rewards.count, default=0)
        try:
            for reached, reward in [(ANY, usual), *(pair for pair in by_next.items() if pair[1] != usual)]:
                if reward != 0 or reached != ANY:
                    self.rewards.add((action, state, reached, ANY), reward)
        except TypeError:
            where = f"state {self.states.values[state]!r} and action {self.actions[action]!r}"
            raise InputError(f"the reward for {where} is {reward!r}, which is no number") from None

    def spaces(self) -> Spaces:
        return Spaces.of(self.states.values, self.actions, self.observations.values)

    def start_belief(self) -> list[float]:
        count = len(self.states.values)
        return [self.start.get(state, 0.0) if self.start else 1 / count for state in range(count)]

    def prior(self, spaces: Spaces) -> dict[str, Any] | None:
        """In the JSON form of explicit Dirichlets."""
        if not self.dirichlets:
            return None
        dirichlets: dict[str, dict[str, Any]] = {}
        products = []
        by_table = sorted(self.drawn.items(), key=lambda drawn: drawn[0][0], reverse=True)
        for (table, state, factors, outcomes), actions in by_table:
            for name in factors:
                if name not in dirichlets:
                    counts = self.dirichlets[name].counts
                    dirichlets[name] = {"name": name, "components": list(counts), "counts": list(counts.values())}
            names = (spaces.observations if table == "observations" else spaces.states).names
            row: dict[str, Any] = {"table": table, "outcomes": [names[outcome] for outcome in outcomes]}
            if table != "start":
                row |= {"states": [spaces.states.names[state]], "actions": [spaces.actions.names[a] for a in actions]}
            if len(factors) == 1:
                dirichlets[factors[0]].setdefault("rows", []).append(row)
            else:
                products.append(row | {"factors": list(factors)})
        return {"dirichlets": list(dirichlets.values()), "products": products}


def takes(function: Callable[..., Any], count: int) -> bool:
    """Whether it needs this many arguments."""
    parameters = inspect.signature(function).parameters.values()
    positional = (inspect.Parameter.POSITIONAL_ONLY, inspect.Parameter.POSITIONAL_OR_KEYWORD)
    return sum(own.kind in positional and own.default is own.empty for own in parameters) >= count
