"""What a run found, as metrics.json and report.html."""

from typing import Any, Self

import pydantic

from tfseq.config import Config
from tfseq.errors import ModelRefusedError
from tfseq.evaluation.figures import Evaluation
from tfseq.support.atomic import atomically
from tfseq.workflows.report import page
from tfseq.workflows.steps.prepare import DataFacts
from tfseq.workflows.store.layout import Run


class Sample(pydantic.BaseModel):
    model_config = pydantic.ConfigDict(ser_json_inf_nan="strings")

    history: list[tuple[str, str]]  # id and title, oldest first
    items: list[tuple[str, str]]
    attention: list[float] | None
    types: list[str] | None = None  # of the history's events


class Outcome(pydantic.BaseModel):
    # A diverged loss is NaN, which plain JSON lacks.
    model_config = pydantic.ConfigDict(ser_json_inf_nan="strings")

    format_version: int = 1
    version: int | None = None  # None if the model was refused
    objections: list[str]
    validation: Evaluation | None  # of the model that had not seen the slice; None if events were suspect
    test: Evaluation | None = None  # of the served model
    data: DataFacts
    anomalies: list[str] = []
    training: dict[str, list[dict[str, float]]] = {}  # each epoch of the judged and of the final model
    samples: list[Sample] = []  # of the final model
    seconds: dict[str, float] = {}  # of each step
    config: dict[str, Any]

    @classmethod
    def of(
        cls, config: Config, data: DataFacts, objections: list[str], validation: Evaluation | None, **rest: Any
    ) -> Self:
        settings = config.model_dump(mode="json")
        return cls(objections=objections, validation=validation, data=data, config=settings, **rest)

    @classmethod
    def read(cls, run: Run) -> Self:
        """That of the run's last report."""
        return cls.model_validate_json(run.metrics_file.read_bytes())

    def raise_if_refused(self) -> None:
        if self.version is None:
            raise ModelRefusedError(f"the model was not pushed: {'; '.join(self.objections)}.")

    def write(self, run: Run) -> None:
        for path, text in ((run.report_file, page.html_of(self)), (run.metrics_file, self.model_dump_json(indent=2))):
            with atomically(path) as draft:
                draft.write_text(text, encoding="utf-8")
