# On top of compose.yaml: the same on one GPU.
services:
  tfseq:
    image: tensorflow/serving:2.20.0-gpu
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
