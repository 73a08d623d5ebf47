# TF Serving on a CPU. TFSEQ_SERVING is the absolute path of a run's `serving` folder.
services:
  tfseq:
    image: tensorflow/serving:2.20.0
    entrypoint: tensorflow_model_server
    command:
      - --port=8500
      - --rest_api_port=8501
      - --model_config_file=/config/models.config
      - --enable_batching=true
      - --batching_parameters_file=/config/batching.config
      - --monitoring_config_file=/config/monitoring.config
      - --enable_grpc_healthcheck_service=true
    # It has no authentication, so only this machine may reach it.
    ports:
      - 127.0.0.1:8500:8500
      - 127.0.0.1:8501:8501
    volumes:
      - ${TFSEQ_SERVING:?set it to a run's serving folder}:/models/tfseq:ro
      - .:/config:ro
    restart: unless-stopped
