"""The official GRU4Rec's parameter strings, such as `loss=bpr-max,layers=224/224`. They are parsed, never run."""

from typing import Any

# Its PyTorch version's defaults.
_DEFAULTS = {
    "layers": "100",
    "loss": "cross-entropy",
    "batch_size": "64",
    "dropout_p_embed": "0",
    "dropout_p_hidden": "0",
    "learning_rate": "0.05",
    "momentum": "0",
    "sample_alpha": "0.5",
    "n_sample": "2048",
    "embedding": "0",
    "constrained_embedding": "True",
    "n_epochs": "10",
    "bpreg": "1",
    "elu_param": "0.5",
    "logq": "0",
}
_OUR_NAMES = {"dropout_p_embed": "dropout_embed", "dropout_p_hidden": "dropout_hidden", "n_epochs": "epochs"}
_BOOLEANS = {"true": True, "1": True, "false": False, "0": False}


def as_settings(parameters: str) -> dict[str, Any]:
    """Our settings for a parameter string, with the values still as text. Raises a ValueError for what has none.

    Args:
        parameters: `name=value` pairs, joined by commas. A name that is left out has the official code's default.
    """
    values = _DEFAULTS | _pairs_in(parameters)
    activation = values.pop("final_act", None)
    if activation:
        values |= _for_activation(activation, values["loss"])
    is_shared = _BOOLEANS.get(values.pop("constrained_embedding").lower())
    if is_shared is None:
        raise ValueError("parameters: constrained_embedding must be True or False")
    units = values.pop("layers").split("/")
    size = values.pop("embedding")
    settings: dict[str, Any] = {"recipe": "paper-2018", "units": units}
    if not is_shared and size == "0":
        settings["input"] = "one-hot"
    elif not is_shared:
        settings |= {"input": "separate", "embedding_size": units[0] if size == "layersize" else size}
    return settings | {_OUR_NAMES.get(name, name): value for name, value in values.items()}


def _pairs_in(parameters: str) -> dict[str, str]:
    values = {}
    for pair in filter(str.strip, parameters.split(",")):
        name, _, value = map(str.strip, pair.partition("="))
        if name not in (*_DEFAULTS, "final_act") or not value:
            raise ValueError(f"parameters: {pair[:60]!r} is not name=value with one of {', '.join(_DEFAULTS)}")
        values[name] = value
    return values


def _for_activation(activation: str, loss: str) -> dict[str, str]:
    """The parameters that stand for `final_act`, with which the Theano version names the loss's activation."""
    if loss == "bpr-max" and (activation == "linear" or activation.startswith("elu-")):
        return {"elu_param": activation.replace("linear", "0").removeprefix("elu-")}
    if loss == "cross-entropy" and activation == "softmax":
        return {}
    raise ValueError(f"parameters: final_act={activation[:60]} does not go with loss={loss[:60]} here")
