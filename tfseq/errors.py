"""The errors that users are meant to read. Each carries its exit code."""


class TfseqError(Exception):
    """Base of every error that tfseq raises on purpose."""

    exit_code = 1


class InputError(TfseqError, ValueError):
    """A file, setting or argument cannot be used. The message gives the cause and what to do."""

    exit_code = 2


class ModelRefusedError(TfseqError):
    """A model was trained, but is not fit to be served."""

    exit_code = 3
