apiVersion: apps/v1
kind: Deployment
metadata:
  name: tfseq
spec:
  replicas: 2
  selector:
    matchLabels: {app: tfseq}
  template:
    metadata:
      labels: {app: tfseq}
      annotations:
        prometheus.io/scrape: "true"
        prometheus.io/port: "8501"
        prometheus.io/path: /monitoring/prometheus/metrics
    spec:
      automountServiceAccountToken: false
      containers:
        - name: tfseq
          image: tensorflow/serving:2.20.0
          command: [tensorflow_model_server]
          args:
            - --port=8500
            - --rest_api_port=8501
            - --model_config_file=/config/models.config
            - --enable_batching=true
            - --batching_parameters_file=/config/batching.config
            - --monitoring_config_file=/config/monitoring.config
            - --enable_grpc_healthcheck_service=true
          ports:
            - {name: grpc, containerPort: 8500}
            - {name: rest, containerPort: 8501}
          startupProbe:
            grpc: {port: 8500}
            failureThreshold: 60
          readinessProbe:
            httpGet: {port: rest, path: /v1/models/tfseq}
          livenessProbe:
            grpc: {port: 8500}
          resources:
            requests: {cpu: "2", memory: 2Gi}
            limits: {memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
          volumeMounts:
            - {name: run, mountPath: /models/tfseq, subPath: serving, readOnly: true}
            - {name: config, mountPath: /config, readOnly: true}
      volumes:
        # A claim of your own, which holds the run's output folder.
        - name: run
          persistentVolumeClaim: {claimName: tfseq-run, readOnly: true}
        - name: config
          configMap: {name: tfseq-config}
---
apiVersion: v1
kind: Service
metadata:
  name: tfseq
spec:
  selector: {app: tfseq}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}
    - {name: rest, port: 8501, targetPort: rest}
