"""What a run found, as metrics.json and report.html."""

from typing import Any, Self

import jinja2
import pydantic

from tfseq.config import Config
from tfseq.data.write import atomically
from tfseq.evaluation.figures import Evaluation
from tfseq.workflows.layout import Run
from tfseq.workflows.prepare import DataFacts


class Outcome(pydantic.BaseModel):
    # A diverged loss is NaN, which plain JSON lacks.
    model_config = pydantic.ConfigDict(ser_json_inf_nan="strings")

    format_version: int = 1
    version: int | None = None  # None if the model was refused
    objections: list[str]
    validation: Evaluation | None  # of the model that had not seen the slice; of the live one if events were suspect
    test: Evaluation | None = None  # of the served model
    data: DataFacts
    anomalies: list[str] = []
    training: dict[str, list[dict[str, float]]] = {}  # each epoch of the judged and of the final model
    seconds: dict[str, float] = {}  # of each step
    config: dict[str, Any]

    @classmethod
    def of(
        cls, config: Config, data: DataFacts, objections: list[str], validation: Evaluation | None, **rest: Any
    ) -> Self:
        settings = config.model_dump(mode="json")
        return cls(objections=objections, validation=validation, data=data, config=settings, **rest)

    def write(self, run: Run) -> None:
        templates = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
        page = templates.get_template("report.html.jinja").render(outcome=self)
        for path, text in ((run.report_file, page), (run.metrics_file, self.model_dump_json(indent=2))):
            with atomically(path) as draft:
                draft.write_text(text, encoding="utf-8")
