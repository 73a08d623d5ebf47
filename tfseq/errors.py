"""The errors that users are meant to read. Each carries its exit code."""


class TfseqError(Exception):
    """Base of every error that tfseq raises on purpose."""

    exit_code = 1


class InputError(TfseqError, ValueError):
    """A file, setting or argument cannot be used. The message gives the cause and what to do."""

    exit_code = 2


class NoEventsError(InputError):
    """A log has no rows."""


class ServingError(TfseqError):
    """A server refused a call, or did not answer in time. `code` is the gRPC status, such as "NOT_FOUND"."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(f"{code}: {message}")
        self.code, self.message = code, message


class ModelRefusedError(TfseqError):
    """A model is not fit to be served, or its events are not fit to learn from."""

    exit_code = 3


class UpToDateError(TfseqError):
    """A run has nothing to learn. That is no failure."""

    exit_code = 0
