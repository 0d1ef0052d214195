"""On the robot: advice by a deadline, whether or not the service replies."""

from __future__ import annotations

from types import TracebackType
from typing import TYPE_CHECKING, Any

from . import _native
from .episode import Episode, StartOptions, named
from .errors import InputError
from .files import Path
from .model import Model, experiment_spaces
from .services import access_key
from .spaces import Spaces

if TYPE_CHECKING:
    from typing_extensions import Self, Unpack

# The seconds that leaving a `with` block waits for the last calls to be sent.
LAST_WAIT = 5.0


class Controller:
    """Runs one robot's episodes in the experiment at `url`. No call waits for the service beyond `deadline` seconds.

    It keeps a copy of the model and policy in `folder`, renews it every `refresh` seconds, and advises from it when
    the service is late or away. Each call is written there first, and sent when the network allows. Only the first
    use of a folder needs the service, and waits up to `patience` seconds for it. After a restart, `episode` is the
    one that was under way. Give the `model` to have your own states, actions and observations in place of names.
    """

    def __init__(
        self,
        url: str,
        folder: Path,
        *,
        deadline: float = 0.1,
        refresh: float = 60,
        patience: float = 30,
        model: Model | None = None,
        key: str | None = None,
    ) -> None:
        self._native = _native.Controller(url, folder, access_key(key), [deadline, refresh, patience])
        self.url, self._is_open = url, True
        try:
            self._spaces = experiment_spaces(self._native.names(), model)
        except InputError:
            self.close()
            raise
        advice = self._native.advice()
        self.episode: Episode | None = None
        if advice is not None and advice["action"] is not None:
            self.episode = _ControlledEpisode(self._native, self._spaces, advice)

    def start_episode(self, **options: Unpack[StartOptions]) -> Episode:
        """Begins an episode, in place of any that is under way."""
        advice = self._native.start_episode(named(self._spaces, {**options}))
        if isinstance(self.episode, _ControlledEpisode):
            self.episode.native = None
        self.episode = _ControlledEpisode(self._native, self._spaces, advice)
        return self.episode

    def flush(self, timeout: float | None = None) -> bool:
        """Waits until every call has been sent, and says whether that was in time."""
        return self._native.flush(timeout)

    @property
    def trouble(self) -> str | None:
        """Why calls are not getting through, or else why some never will."""
        return self._native.trouble()

    def close(self) -> None:
        """Calls that have not been sent stay in the folder, for the next controller on it."""
        self._is_open = False
        self._native.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        try:
            if error is None and self._is_open:
                self.flush(LAST_WAIT)
        finally:
            self.close()

    def __repr__(self) -> str:
        return f"<Controller for {self.url}>"


class _ControlledEpisode(Episode):
    def __init__(self, native: _native.Controller, spaces: Spaces, advice: dict[str, Any]) -> None:
        super().__init__(spaces, advice)
        self.native: _native.Controller | None = native

    def _controller(self) -> _native.Controller:
        if self.native is None:
            raise InputError(f"the controller has gone on from the episode {self.id!r} to another")
        return self.native

    def _report(self, body: dict[str, Any]) -> dict[str, Any]:
        return self._controller().report(body)

    def _answer(self, step: int, body: dict[str, Any]) -> dict[str, Any]:
        return self._controller().answer(step, body)
