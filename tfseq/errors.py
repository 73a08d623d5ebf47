"""The errors that users are meant to read. Each carries its exit code.

The client installs on its own, so those that it raises are defined there.
"""

from tfseq.client.errors import InputError as InputError
from tfseq.client.errors import ServingError as ServingError
from tfseq.client.errors import TfseqError as TfseqError


class NoEventsError(InputError):
    """A log has no rows."""


class ModelRefusedError(TfseqError):
    """A model is not fit to be served, or its events are not fit to learn from."""

    exit_code = 3


class UpToDateError(TfseqError):
    """A run has nothing to learn. That is no failure."""

    exit_code = 0
