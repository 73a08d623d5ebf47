# On top of compose.yaml: the same on one GPU.
services:
  tfseq:
    image: tensorflow/serving:2.20.0-gpu
    environment:
      # TF32 would round the scores to about three digits.
      NVIDIA_TF32_OVERRIDE: "0"
    deploy:
      resources:
        reservations:
          devices:
            - {driver: nvidia, count: 1, capabilities: [gpu]}
