"""Checks the shapes of a model's arrays, and packs their entries. NumPy is imported only when it is needed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray

    Floats = NDArray[np.float64]

Packed = tuple[bytes, bytes]


def unpack(data: bytes, *shape: int) -> Floats:
    """A read-only array."""
    import numpy as np

    return np.frombuffer(data, dtype=np.float64).reshape(shape)


def floats(name: str, given: Any) -> Floats:
    import numpy as np

    try:
        return np.asarray(given, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} is no array of numbers: {error}") from None


def matrices(name: str, given: Any) -> list[Any]:
    """One matrix for each action, or one for all. Each is dense, or one of SciPy's sparse ones."""
    if hasattr(given, "tocoo"):
        return [given]
    if isinstance(given, list | tuple) and given and all(hasattr(matrix, "tocoo") for matrix in given):
        return list(given)
    array = floats(name, given)
    if array.ndim not in (2, 3) or array.size == 0:
        raise InputError(f"{name} has the shape {array.shape}, but must be a matrix, or one for each action")
    return [array] if array.ndim == 2 else list(array)


def pack_table(name: str, table: list[Any], shape: tuple[int, int, int]) -> Packed:
    import numpy as np

    if len(table) not in (1, shape[0]) or any(matrix.shape != shape[1:] for matrix in table):
        outcome = "next state" if name == "transitions" else "observation"
        found = (len(table), *table[0].shape)
        raise InputError(f"{name} has the shape {found}, but [action, state, {outcome}] is {shape}")
    places, values = [], []
    for action in range(shape[0]):
        matrix = table[action % len(table)]
        if hasattr(matrix, "tocoo"):
            sparse = matrix.tocoo()
            rows, columns, chances = sparse.row, sparse.col, sparse.data
        else:
            rows, columns = np.nonzero(matrix)
            chances = matrix[rows, columns]
        places.append(np.column_stack([np.full(len(rows), action), rows, columns]).astype(np.int64).tobytes())
        values.append(chances.astype(np.float64).tobytes())
    return b"".join(places), b"".join(values)


def pack_rewards(given: Any, shape: tuple[int, int, int, int]) -> Packed:
    """An axis of length 1, or one that is left off the end, matches anything."""
    import numpy as np

    if given is None:
        return b"", b""
    array = floats("rewards", given)
    if not 2 <= array.ndim <= 4 or any(own not in (1, wanted) for own, wanted in zip(array.shape, shape, strict=False)):
        axes = f"[action, state] is {shape[:2]}, to which a next state and an observation may be added"
        raise InputError(f"rewards has the shape {array.shape}, but {axes}")
    found = np.nonzero(array)
    places = np.full((len(found[0]), 4), -1, dtype=np.int64)
    for axis, indices in enumerate(found):
        if array.shape[axis] > 1:
            places[:, axis] = indices
    return places.tobytes(), array[found].tobytes()
