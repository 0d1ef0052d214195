"""Where an experiment runs: in this process, or at a URL. Both take the HTTP API's calls."""

from __future__ import annotations

import os
import weakref
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

from . import _native
from .errors import InputError
from .files import Path
from .progress import Progress

EXPERIMENTS = "/v1/experiments"

_databases: weakref.WeakValueDictionary[tuple[int, str], Host] = weakref.WeakValueDictionary()


class Host:
    """A service, and its URL if it has one."""

    def __init__(self, service: _native.Service, url: str | None = None) -> None:
        self.service, self.url = service, url

    @staticmethod
    def choose(url: str | None, database: Path | None, key: str | None, patience: float) -> Host:
        if url is not None and database is not None:
            raise InputError("give a url or a database, not both")
        if url is not None:
            return Host(_native.Service.connect(url, access_key(key), patience), url.rstrip("/"))
        if database is None:
            return _scratch(os.getpid())
        name = os.fspath(database)
        if "://" not in name:
            from urllib.parse import quote

            name = f"sqlite://{quote(os.path.abspath(name))}"
        host = _databases.get((os.getpid(), name))
        if host is None:
            host = _databases[os.getpid(), name] = Host(_native.Service.open(name))
            _finally(host, host.service.close)
        return host


def access_key(given: str | None) -> str | None:
    return os.environ.get("MEDUSA_KEY") if given is None else given


def _finally(owner: object, clean_up: Callable[[], None]) -> None:
    """Unlike `atexit`, this also runs when a worker process ends, and never in a fork of the owner's process."""
    from multiprocessing.util import Finalize

    Finalize(owner, clean_up, exitpriority=0)


@cache
def _scratch(process: int) -> Host:
    """The service for a process's temporary experiments, which have neither a database nor a URL."""
    import shutil
    import tempfile

    folder = tempfile.mkdtemp(prefix="medusa-")
    host = Host(_native.Service.scratch(os.path.join(folder, "scratch.db")))
    _finally(host, lambda: shutil.rmtree(folder, ignore_errors=True))
    return host


class Link:
    """The calls under one path."""

    def __init__(self, host: Host, path: str) -> None:
        self.host, self.service, self.path = host, host.service, path

    def delete_when_dropped(self) -> None:
        weakref.finalize(self, self.service.call_later, "DELETE", self.path).atexit = False

    def call(self, method: str, path: str = "", body: Any = None, raw: bool = False, **query: Any) -> Any:
        options = "&".join(f"{name}={_native.path_segment(str(own))}" for name, own in query.items() if own is not None)
        with Progress("waiting for the experiment", None) as shown:
            return self.service.call(method, f"{self.path}{path}{'?' * bool(options)}{options}", body, raw, shown)

    def pages(self, path: str = "", **query: Any) -> Iterator[dict[str, Any]]:
        cursor = None
        while True:
            page = self.call("GET", path, limit=1000, cursor=cursor, **query)
            yield from page["items"]
            if (cursor := page.get("next")) is None:
                return
