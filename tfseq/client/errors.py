"""The errors that a call can raise. Each carries the exit code that the command line gives it."""


class TfseqError(Exception):
    """Base of every error that tfseq raises on purpose."""

    exit_code = 1


class InputError(TfseqError, ValueError):
    """A file, setting or argument cannot be used. The message gives the cause and what to do."""

    exit_code = 2


class ServingError(TfseqError):
    """A server refused a call, or did not answer in time.

    Args:
        code: the gRPC status, such as "NOT_FOUND".
        message: the cause, in words.
    """

    def __init__(self, code: str, message: str) -> None:
        # Both are passed on, so that the error can be pickled, as task queues do.
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return f"{self.code}: {self.message}"
