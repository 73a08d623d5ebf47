"""A gRPC client for TF Serving and for `tfseq serve`. It does not import TensorFlow."""

from tfseq.client.calls import Answer, Scores
from tfseq.client.clients import AsyncClient, Client

__all__ = ["Answer", "AsyncClient", "Client", "Scores"]
