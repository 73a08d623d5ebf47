# A patch on kubernetes.yaml: one GPU for each replica.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: tfseq
spec:
  template:
    spec:
      containers:
        - name: tfseq
          image: tensorflow/serving:2.20.0-gpu
          env:
            # TF32 would round the scores to about three digits.
            - {name: NVIDIA_TF32_OVERRIDE, value: "0"}
          resources:
            limits: {nvidia.com/gpu: 1}
