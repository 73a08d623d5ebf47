# TF Serving on CPUs: kubectl apply -k serving
resources:
  - kubernetes.yaml
configMapGenerator:
  - name: tfseq-config
    files: [models.config, batching.config, monitoring.config]
# For GPUs, add:
# patches:
#   - path: kubernetes.gpu.yaml
