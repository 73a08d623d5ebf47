"""What serving_load.py compares with: a thread-pool gRPC server that calls the signature once a request."""

import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import tensorflow as tf
from tensorflow_serving.apis import predict_pb2, prediction_service_pb2_grpc


class Plain(prediction_service_pb2_grpc.PredictionServiceServicer):
    model = tf.saved_model.load(sys.argv[1])

    def Predict(self, request, context):
        inputs = {name: tf.constant(tf.make_ndarray(tensor)) for name, tensor in request.inputs.items()}
        outputs = self.model.signatures[request.model_spec.signature_name](**inputs)
        return predict_pb2.PredictResponse(outputs={name: tf.make_tensor_proto(part) for name, part in outputs.items()})


server = grpc.server(ThreadPoolExecutor(4))
prediction_service_pb2_grpc.add_PredictionServiceServicer_to_server(Plain(), server)
server.add_insecure_port(f"127.0.0.1:{sys.argv[2]}")
server.start()
server.wait_for_termination()
