"""The user's own states, actions and observations, and the names by which Medusa knows them."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from enum import Enum
from typing import Any, NamedTuple

from .errors import InputError


def name_of(value: Any) -> str:
    """Like `str`, but without the types of enums and NumPy's scalars."""
    if isinstance(value, Enum):
        return value.name
    if isinstance(value, tuple):
        return f"({', '.join(map(name_of, value))})"
    if isinstance(value, frozenset):
        # The order of a set differs from one process to the next.
        return f"{{{', '.join(sorted(map(name_of, value)))}}}"
    if (name := str(value)) == object.__repr__(value):
        raise InputError(f"{type(value).__name__} needs a __str__ or __repr__, which gives each one its name")
    return name


class Space:
    """Members in order. One is given as itself, by its name, or by its index if no member looks like a number."""

    def __init__(self, noun: str, values: Iterable[Any]) -> None:
        self.noun, self.values = noun, list(values)
        self.names = [name_of(value) for value in self.values]
        if any(value is None for value in self.values):
            raise InputError(f"None stands for what is missing, so it cannot be one of the {noun}s")
        try:
            self.indices = {value: index for index, value in enumerate(self.values)}
        except TypeError as error:
            raise InputError(f"each {noun} must be hashable, as a tuple or a frozen dataclass is: {error}") from None
        self.by_name = dict(zip(self.names, self.values, strict=True))
        self.is_plain = all(type(value) is str for value in self.values)
        self._names: dict[Any, str] = {name: name for name in self.names}
        self._names.update((int(name), name) for name in self.names if name.isdecimal() and str(int(name)) == name)
        self._names.update(zip(self.values, self.names, strict=True))
        if not any(isinstance(key, int | float) for key in self._names):
            self._names.update(enumerate(self.names))

    def name(self, value: Any) -> str:
        """A value that is no member gets a name all the same, which Medusa refuses with a suggestion."""
        try:
            return self._names[value]
        except KeyError:
            return name_of(value)
        except TypeError:
            plain = value.tolist() if hasattr(value, "tolist") else value
            member = tuple(plain) if isinstance(plain, list) else plain
            return self._names.get(member, str(value)) if isinstance(member, tuple | int | float) else str(value)

    def optional_name(self, value: Any) -> str | None:
        return None if value is None else self.name(value)

    def all_names(self, values: Iterable[Any] | None) -> list[str] | None:
        if isinstance(values, str):
            return [values]
        return None if values is None else [self.name(value) for value in values]

    def weights(self, weights: Any) -> dict[str, float]:
        """From a mapping, a list or array with a number for each member, or one member that is certain."""
        if hasattr(weights, "items"):
            return {self.name(value): weight for value, weight in weights.items()}
        if isinstance(weights, list) or getattr(weights, "ndim", 0) > 0 or self._is_tuple_of_numbers(weights):
            if len(weights) != len(self.names):
                raise InputError(f"expected a number for each of {len(self.names)} {self.noun}s, not {len(weights)}")
            return dict(zip(self.names, weights, strict=True))
        return {self.name(weights): 1.0}

    def _is_tuple_of_numbers(self, given: Any) -> bool:
        return isinstance(given, tuple) and given not in self.indices and not isinstance(self.values[0], tuple)

    def own(self, weights: Mapping[str, float]) -> dict[Any, float]:
        """The inverse of `weights`."""
        return {self.by_name[name]: weight for name, weight in weights.items()}


class Spaces(NamedTuple):
    states: Space
    actions: Space
    observations: Space

    @classmethod
    def of(cls, states: Iterable[Any], actions: Iterable[Any], observations: Iterable[Any]) -> Spaces:
        return cls(Space("state", states), Space("action", actions), Space("observation", observations))

    def names(self) -> list[list[str]]:
        return [space.names for space in self]

    def adopt(self, reply: dict[str, Any]) -> dict[str, Any]:
        """Puts the user's own values in place of the names in one of the API's replies."""
        states, actions, observations = self
        for field, space in ("action", actions), ("advised", actions), ("observation", observations):
            if not space.is_plain and reply.get(field) is not None:
                reply[field] = space.by_name[reply[field]]
        for field in () if states.is_plain else ("belief", "smoothed"):
            if field in reply:
                reply[field] = states.own(reply[field])
        return reply
