# TF Serving on a CPU. TFSEQ_SERVING is the absolute path of a run's `serving` folder.
# For the stable and canary labels, set TFSEQ_MODELS to /models/tfseq/labelled/models.config.
services:
  tfseq:
    image: tensorflow/serving:2.20.0
    entrypoint: tensorflow_model_server
    # tfseq/server/tf_serving.py gives the reason for each flag.
    command:
      - --port=8500
      - --rest_api_port=8501
      - --model_config_file=${TFSEQ_MODELS:-/config/models.config}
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
    # It has no authentication, so only this machine may reach it.
    ports:
      - 127.0.0.1:8500:8500
      - 127.0.0.1:8501:8501
    volumes:
      - ${TFSEQ_SERVING:?set it to a run's serving folder}:/models/tfseq:ro
      - .:/config:ro
    restart: unless-stopped
