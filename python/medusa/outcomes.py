"""What a model's functions return to say which outcomes are learned as one."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

from .errors import InputError


class Draw(NamedTuple):
    """An outcome for each combination of the Dirichlets' components, with the last one's varying fastest."""

    factors: tuple[Dirichlet, ...]
    outcomes: list[Any]


class Dirichlet:
    """Unknown probabilities that many rows share. Each count is how often its component counts as seen.

    >>> slip = Dirichlet("slip", ahead=8, stuck=2)
    >>> def transition(cell, step):
    ...     return slip(ahead=cell + step, stuck=cell)
    """

    def __init__(self, name: str, /, **counts: float) -> None:
        self.name, self.counts = name, counts

    def __call__(self, /, **outcomes: Any) -> Draw:
        """Says where each component leads in one row. Several may lead to the same outcome."""
        if outcomes.keys() != self.counts.keys():
            raise InputError(f"{self.name!r} needs an outcome for each of {list(self.counts)}, not {list(outcomes)}")
        return Draw((self,), [outcomes[component] for component in self.counts])

    def __repr__(self) -> str:
        return f"Dirichlet({self.name!r}, {', '.join(f'{name}={count}' for name, count in self.counts.items())})"


def joint(*parts: Any, combine: Callable[..., Any] = lambda *outcomes: outcomes) -> Draw | dict[Any, float]:
    """Independent parts, such as two sensors. The outcome is the tuple of theirs, or what `combine` makes of them.

    A part is a Dirichlet's draw, an outcome that is certain, or a mapping from outcomes to probabilities.
    """
    draws = [part for part in parts if isinstance(part, Draw)]
    if not draws:
        chances: dict[Any, float] = {}
        for cells in itertools.product(*(part.items() if isinstance(part, Mapping) else [(part, 1)] for part in parts)):
            outcome = combine(*(cell[0] for cell in cells))
            chances[outcome] = chances.get(outcome, 0) + math.prod(cell[1] for cell in cells)
        return chances
    if any(isinstance(part, Mapping) for part in parts):
        raise InputError("beside a Dirichlet, give known probabilities as another Dirichlet with large counts")
    choices = (part.outcomes if isinstance(part, Draw) else [part] for part in parts)
    outcomes = list(itertools.starmap(combine, itertools.product(*choices)))
    return Draw(tuple(factor for draw in draws for factor in draw.factors), outcomes)
