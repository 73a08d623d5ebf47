"""`tfseq serve`: TF Serving with our configs, or an embedded server that speaks the same gRPC and REST."""
