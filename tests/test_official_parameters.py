from pathlib import Path

import pytest

from tfseq import InputError
from tfseq.config import load_config
from tfseq.recipes.gru4rec import GRU4RecSettings

DIGINETICA = (
    "loss=bpr-max,constrained_embedding=True,embedding=0,elu_param=1,layers=512,n_epochs=10,batch_size=128,"
    "dropout_p_embed=0.5,dropout_p_hidden=0.3,learning_rate=0.05,momentum=0.15,n_sample=2048,sample_alpha=0.3,"
    "bpreg=0.9,logq=1.0"
)


def settings(parameters, **own):
    return GRU4RecSettings.parse({"parameters": parameters, **own}, "test")


def test_a_string_gives_the_settings_that_a_config_spells_out():
    spelt = load_config(Path(__file__).parents[1] / "configs/paper-2018-diginetica.yaml").model
    assert settings(DIGINETICA) == spelt
    assert settings(DIGINETICA.replace("elu_param=1", "final_act=elu-1")) == spelt
    assert settings(DIGINETICA, epochs=2).epochs == 2


def test_inputs_layers_and_that_codes_own_defaults():
    separate = settings("layers=64/32, constrained_embedding=False, embedding=layersize")
    assert separate.units == (64, 32)
    assert separate.input == "separate"
    assert separate.embedding_size == 64
    assert separate.batch_size == 64
    assert separate.logq == 0
    assert settings("constrained_embedding=0").input == "one-hot"


@pytest.mark.parametrize("parameters", ["layers=__import__('os').getpid()", "speed=9", "loss", "final_act=relu"])
def test_nothing_is_run_or_passed_over(parameters):
    with pytest.raises(InputError, match=r"parameters|units"):
        settings(parameters)
