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
          resources:
            limits: {nvidia.com/gpu: 1}
