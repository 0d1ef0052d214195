"""What Medusa raises, besides `OSError` for files."""


class MedusaError(Exception):
    """The base of the others."""


class InputError(MedusaError, ValueError):
    """An input has faults, which the message lists one to a line. Nothing has changed."""


class ServiceError(MedusaError):
    """A call was refused, with this HTTP status: 404 for a thing that is not there, 409 for one out of turn."""

    def __init__(self, detail: str, status: int) -> None:
        super().__init__(detail, status)
        self.detail, self.status = detail, status

    def __str__(self) -> str:
        return self.detail


class ServiceAway(MedusaError, ConnectionError):
    """The service gave no reply in time. A report may have counted, and counts once if it is repeated."""
