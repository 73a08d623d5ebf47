from pathlib import Path

import pytest

from tfseq import InputError
from tfseq.config import Config, load_config

MINIMAL = "model:\n  type: gru4rec\ndata:\n  events: logs/*.csv\noutput: runs/shop\n"


def load(tmp_path, text, *overrides):
    (tmp_path / "c.yaml").write_text(text)
    return load_config(tmp_path / "c.yaml", overrides)


def test_paths_are_relative_to_the_config(tmp_path):
    config = load(tmp_path, MINIMAL)
    assert config.data.events == tmp_path / "logs/*.csv"
    assert config.output == tmp_path / "runs/shop"
    assert Config.model_validate_json(config.model_dump_json()) == config


def test_overrides_take_the_type_of_their_setting(tmp_path):
    overrides = [
        "model.recipe=paper-2016",
        "model.learning_rate=1e-3",
        "data.columns.item=007",
        "model.units=[8, 4]",
    ]
    config = load(
        tmp_path,
        MINIMAL,
        *overrides,
        "model.row_wise=true",
        "data.time_format=%d: %H",
        "data.test_events=null",
    )
    model, data = config.model, config.data
    assert model.loss == "top1"
    assert model.learning_rate == 0.001
    assert model.units == (8, 4)
    assert model.row_wise
    assert data.columns.item == "007"
    assert data.time_format == "%d: %H"
    assert data.test_events is None
    assert load(tmp_path, MINIMAL, "model.units=64").model.units == (64,)


def test_a_config_as_people_save_it(tmp_path):
    saved = "\ufeffModel:\r\n  Type: GRU4Rec\r\n\r\nDATA:\r\n  events : logs/*.csv\r\noutput: runs/shop\r\n"
    assert load(tmp_path, saved) == load(tmp_path, MINIMAL)
    data = load(tmp_path, "data: {events: 2024-01-01, Test Events: 1.10, header: [007, no, NULL]}\noutput: o").data
    assert data.events.name == "2024-01-01"
    assert data.test_events.name == "1.10"
    assert data.header == ("007", "no", "NULL")


@pytest.mark.parametrize(
    ("text", "override", "message"),
    [
        (MINIMAL, "data.test_event=x", "data: unknown setting 'test_event'. Did you mean 'test_events'"),
        (MINIMAL, "model.epochs=0", "model.epochs: .*greater than 0"),
        (MINIMAL, "model.learning_rate=nan", "model.learning_rate"),
        (MINIMAL, "model.epochs", "key.path=value"),
        (MINIMAL + "output: other\n", "model.seed=1", "'output' is given twice"),
        ("data: x\noutput:", "model.seed=1", "data: needs indented.*\n.*output: needs a path"),
        ("data: {events: x}", "model.seed=1", "output: Field required"),
        ("a: !!python/object/apply:print [1]", "model.seed=1", "cannot be read as a YAML"),
        ("session,item,time\n1,2,3", "model.seed=1", "tfseq init"),
    ],
)
def test_mistakes_are_named(tmp_path, text, override, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, text, override)


@pytest.mark.parametrize("path", sorted((Path(__file__).parents[1] / "configs").glob("*.yaml")), ids=lambda p: p.name)
def test_shipped_configs_load(path):
    assert load_config(path).data.events.is_relative_to(path.parent)
