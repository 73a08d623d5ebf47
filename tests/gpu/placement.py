"""Run by test_placement.py: prints, as JSON, what would keep each step of training off a GPU.

No card is needed. The wheel registers its GPU kernels on any machine, and a second logical CPU stands in for the card:
whatever does not ask for the host is made there. Logical devices must be set before TensorFlow starts, hence a process.
"""

import functools
import json
from unittest import mock

import keras
import tensorflow as tf
from tensorflow.python.framework import kernels

import tfseq
from tfseq.data.demo import news_site, shop_log

HOST, CARD = "CPU:0", "CPU:1"
SMALL = {"units": 8, "batch_size": 16, "seed": 0}
GRU4REC = {
    "default": {"gradient_steps": 1, "epochs": 5},
    "paper-2016": {"recipe": "paper-2016", "epochs": 1},
    "paper-2018": {"recipe": "paper-2018", "loss": "bpr-max", "momentum": 0.1, "mixed_precision": True, "epochs": 1},
}
RARE = {"default": {}, "original": {"recipe": "original", "text": "subwords", "vector_size": 8}}


@functools.cache
def kernels_of(op):
    return kernels.get_registered_kernels_for_op(op).kernel


def has_kernel(op, types, devices):
    """Whether a kernel for one of `devices` allows these `types`, which are lists by the name of the op's attribute."""
    return any(
        all(set(types.get(rule.name, ())) <= set(rule.allowed_values.list.type) for rule in kernel.constraint)
        for kernel in kernels_of(op)
        if kernel.device_type in devices
    )


def variable_faults(variables):
    return {
        f"the {variable.dtype.name} variable {variable.name} cannot live on a GPU"
        for variable in variables
        if not has_kernel("VarHandleOp", {"dtype": [variable.dtype.as_datatype_enum]}, ("GPU", "DEFAULT"))
    }


def op_faults(step):
    """XLA must know every op. Without XLA, as under a strategy, an op on a variable cannot fall back to the CPU."""
    graph, faults = step.graph.as_graph_def(), set()
    functions = {function.signature.name: function.node_def for function in graph.library.function}
    for node in (node for nodes in (graph.node, *functions.values()) for node in nodes):
        if node.op == "Placeholder":
            continue
        types = {name: [value.type] if value.type else value.list.type for name, value in node.attr.items()}
        names = sorted({tf.as_dtype(kind).name for kinds in types.values() for kind in kinds})
        if not has_kernel(node.op, types, ("XLA_GPU_JIT",)):
            faults.add(f"XLA has no GPU kernel for {node.op} on {names}")
        is_on_a_variable = node.op.startswith("Resource") or node.op.endswith("VariableOp")
        if is_on_a_variable and not has_kernel(node.op, types, ("GPU", "DEFAULT")):
            faults.add(f"there is no GPU kernel for {node.op} on {names}")
    return faults


def pipeline_faults(batches):
    """tf.data runs on the host, and would copy a variable from the card whole for each batch."""
    faults = {
        f"the input pipeline reads a {variable.dtype.name} variable of shape {variable.shape} from the card"
        for mapped in batches._functions()
        for variable in mapped.function.variables
        if variable.device.endswith(CARD)
    }
    return faults.union(*map(pipeline_faults, batches._inputs()))


def faults_of(train):
    """By the name of each Keras model that `train` fits. Its steps are traced, and not run."""
    found = {}

    def trace(model, batches, **_):
        if model.name not in found:
            model.optimizer.built or model.optimizer.build(model.trainable_weights)
            steps = [
                tf.function(step).get_concrete_function(batches.element_spec)
                for step in (model.train_step, model.test_step)
            ]
            variables = [variable.value for variable in (*model.variables, *model.optimizer.variables)]
            variables += [variable for step in steps for variable in step.variables]
            faults = variable_faults(variables).union(*map(op_faults, steps), pipeline_faults(batches))
            faults |= {f"{each.name} was made on the host" for each in variables if each.device.endswith(HOST)}
            found[model.name] = sorted(faults)
        return mock.Mock(epoch=[])

    with mock.patch.object(keras.Model, "fit", trace), tf.device(CARD):
        train()
    return found


def main():
    two = [tf.config.LogicalDeviceConfiguration()] * 2
    tf.config.set_logical_device_configuration(tf.config.list_physical_devices("CPU")[0], two)
    # XLA registers its kernels when it first compiles.
    tf.function(tf.negative, jit_compile=True)(1.0)
    sessions = tfseq.read_log(shop_log(sessions=800, items=80)).split(0.1).train
    news = tfseq.read_news(*news_site(readers=30, articles=40, days=2)).split(0.1).train

    def train_gru4rec(recipe):
        tfseq.GRU4Rec(sessions.vocabulary, f"gru4rec-{recipe}", **SMALL, **GRU4REC[recipe]).fit(sessions)

    def train_rare(recipe):
        model = tfseq.RARE(news, f"rare-{recipe}", history_length=2, **SMALL, **RARE[recipe])
        model.fit(model.batches(news))

    found = {}
    for train, recipes in ((train_gru4rec, GRU4REC), (train_rare, RARE)):
        for recipe in recipes:
            found |= faults_of(functools.partial(train, recipe))
    print(json.dumps(found))


if __name__ == "__main__":
    main()
