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
          env:
            # For the stable and canary labels: /models/tfseq/labelled/models.config
            - {name: TFSEQ_MODELS, value: /config/models.config}
          # tfseq/server/tf_serving.py gives the reason for each flag.
          args:
            - --port=8500
            - --rest_api_port=8501
            - --model_config_file=$(TFSEQ_MODELS)
            - --model_config_file_poll_wait_seconds=1
            - --allow_version_labels_for_unavailable_models=true
            - --enable_batching=true
            - --batching_parameters_file=/config/batching.config
            - --tensorflow_inter_op_parallelism=-1
            - --tensorflow_intra_op_parallelism=1
            - --monitoring_config_file=/config/monitoring.config
            - --enable_grpc_healthcheck_service=true
            - --grpc_max_threads=1024
            - --grpc_channel_arguments=grpc.max_connection_age_ms=60000
            - --num_load_threads=4
            - --max_num_load_retries=3
            - --load_retry_interval_micros=10000000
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
---
# A gRPC client keeps its connection, so through the Service above it uses one replica. This name gives it them all.
apiVersion: v1
kind: Service
metadata:
  name: tfseq-replicas
spec:
  clusterIP: None
  selector: {app: tfseq}
  ports:
    - {name: grpc, port: 8500, targetPort: grpc}
