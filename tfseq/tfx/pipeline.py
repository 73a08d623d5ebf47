"""Wires the components into a pipeline."""

from collections.abc import Sequence

import tensorflow_data_validation as tfdv
import tensorflow_model_analysis as tfma
from tfx import v1 as tfx
from tfx.dsl.components.base import executor_spec

from tfseq.config import Config
from tfseq.evaluation import gate
from tfseq.support import remote
from tfseq.tfx import examples as records
from tfseq.tfx import user_code
from tfseq.tfx.components import AtomicPusher, ExampleGen, ExportValidator, Reporter
from tfseq.workflows.store.layout import Run

# Beam's default runner downloads a binary. Naming an image, unused here, stops TFX from building
# a source package of itself in every component.
LOCAL_BEAM_ARGUMENTS = ("--runner=FnApiRunner", "--sdk_container_image=unused")


def create_pipeline(config: Config, beam_arguments: Sequence[str] = LOCAL_BEAM_ARGUMENTS) -> tfx.dsl.Pipeline:
    run = Run(config.output)
    as_json = config.model_dump_json()
    as_dict = config.model_dump(mode="json")
    held_out = [records.TEST]
    example_gen = ExampleGen(config=as_json)
    examples = example_gen.outputs["examples"]
    plan = example_gen.outputs["plan"]
    statistics_gen = tfx.components.StatisticsGen(
        examples, stats_options=tfdv.StatsOptions(use_sketch_based_topk_uniques=True), exclude_splits=held_out
    )
    statistics = statistics_gen.outputs["statistics"]
    schema_gen = tfx.components.SchemaGen(statistics, infer_feature_shape=False, exclude_splits=[records.VALIDATION])
    schema = schema_gen.outputs["schema"]
    example_validator = tfx.components.ExampleValidator(statistics, schema)
    both_splits = [records.TRAIN, records.VALIDATION]
    transform = tfx.components.Transform(
        examples,
        schema,
        preprocessing_fn=f"{user_code.__name__}.preprocessing_fn",
        splits_config=tfx.proto.SplitsConfig(analyze=both_splits, transform=both_splits),
        disable_analyzer_cache=True,
        disable_statistics=True,
    )
    trainer = tfx.components.Trainer(
        examples=transform.outputs["transformed_examples"],
        transform_graph=transform.outputs["transform_graph"],
        hyperparameters=plan,
        run_fn=f"{user_code.__name__}.run_fn",
        custom_config=as_dict,
    )
    model = trainer.outputs["model"]
    export_validator = ExportValidator(examples=examples, model=model, plan=plan, config=as_json)
    evaluator = tfx.components.Evaluator(
        export_validator.outputs["outcomes"],
        model,
        eval_config=_eval_config(config.gate.min_lift),
        module_path=user_code.__name__,
    )
    blessings = {
        "model_blessing": evaluator.outputs["blessing"],
        "infra_blessing": export_validator.outputs["blessing"],
    }
    pusher = tfx.components.Pusher(
        model,
        **blessings,
        custom_config=as_dict,
        custom_executor_spec=executor_spec.ExecutorClassSpec(AtomicPusher),
    )
    reporter = Reporter(
        examples=examples,
        anomalies=example_validator.outputs["anomalies"],
        plan=plan,
        model=model,
        **blessings,
        pushed_model=pusher.outputs["pushed_model"],
        config=as_json,
    )
    # SQLite needs a local file. A cluster has a store of its own.
    store = None
    if not isinstance(run.folder, remote.Url):
        store = tfx.orchestration.metadata.sqlite_metadata_connection_config(str(run.pipeline / "metadata.sqlite"))
    return tfx.dsl.Pipeline(
        pipeline_name="tfseq",
        pipeline_root=str(run.pipeline),
        components=[
            *(example_gen, statistics_gen, schema_gen, example_validator, transform),
            *(trainer, export_validator, evaluator, pusher, reporter),
        ],
        metadata_connection_config=store,
        beam_pipeline_args=list(beam_arguments),
    )


def _eval_config(min_lift: float) -> tfma.EvalConfig:
    def mean_of(output: str, **threshold: tfma.MetricThreshold) -> tfma.MetricsSpec:
        metric = tfma.MetricConfig(class_name="MeanPrediction", **threshold)
        return tfma.MetricsSpec(output_names=[output], metrics=[metric], example_weights={"weighted": True})

    bound = tfma.GenericValueThreshold(lower_bound={"value": min_lift + gate.ROUNDING})
    # A label must be named, but is not used.
    model = tfma.ModelSpec(
        prediction_keys={name: name for name in records.OUTCOMES},
        label_key=records.PREDICTIONS,
        example_weight_key=records.PREDICTIONS,
    )
    lift = mean_of("lift", threshold=tfma.MetricThreshold(value_threshold=bound))
    return tfma.EvalConfig(
        model_specs=[model],
        metrics_specs=[*map(mean_of, ("recall", "mrr", "ndcg")), lift],
        slicing_specs=[tfma.SlicingSpec()],
    )
