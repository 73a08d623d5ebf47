"""A gRPC client for TF Serving and for `tfseq serve`. It needs only grpcio and protobuf.

This folder installs as `tfseq.client`, and on its own as `tfseq_client`. So its imports are all relative.
"""

from typing import TYPE_CHECKING, Any

from .answers import Answer, Scores
from .errors import InputError, ServingError, TfseqError

if TYPE_CHECKING:
    from .clients import AsyncClient, Client

__all__ = ["Answer", "AsyncClient", "Client", "InputError", "Scores", "ServingError", "TfseqError"]


def __getattr__(name: str) -> Any:
    # All of tfseq imports this package for its errors, and should not wait for gRPC to load.
    if name not in ("AsyncClient", "Client"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import clients

    return getattr(clients, name)
