"""What a run knows of the live version before it loads any model. No TensorFlow."""

import json
import zipfile
from collections.abc import Collection
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pyarrow as pa

from tfseq.client.inputs import SEPARATOR
from tfseq.config import Config
from tfseq.data.catalogue import Catalogue
from tfseq.export.versions import read_manifest
from tfseq.workflows.store.layout import Run
from tfseq.workflows.store.lineage import Lineage
from tfseq.workflows.store.record import Record, catalogue_facts


@dataclass(frozen=True)
class Live:
    run: Run
    version: int
    origin: int | None  # the version that training pushed, of which this may be a copy
    manifest: dict[str, Any]
    record: Record | None  # None if it is no model of the config's task
    rejected: Record | None  # of a newer model that a rollback has replaced

    @classmethod
    def of(cls, config: Config) -> Self | None:
        """None if nothing is served yet."""
        run = Run(config.output)
        version = run.live()
        if version is None:
            return None
        manifest = read_manifest(run.served(version))
        lineage = Lineage.of(run.serving)
        record = Record.of(manifest)
        if record and not record.is_of_the_task(config):
            record = None
        rejected_version = lineage.rejected()
        rejected = Record.of(lineage.manifests[rejected_version]) if rejected_version else None
        return cls(run, version, lineage.live_origin(), manifest, record, rejected)

    @property
    def has_keras_file(self) -> bool:
        return self.run.keras_file(self.version).is_file()

    @cached_property
    def item_ids(self) -> pa.Array:
        """Those that a session model has clicks of. A news model has none here: its articles vouch for a log's ids."""
        stored = {}
        if self.has_keras_file:
            with zipfile.ZipFile(self.run.keras_file(self.version)) as archive:
                stored = json.loads(archive.read("config.json"))["config"]
        ids = pa.array(stored["ids"].split(SEPARATOR) if stored.get("ids") else [], pa.string())
        if "catalogue" not in self.manifest or "counts" not in stored:
            return ids
        return ids.filter([count != "0" for count in stored["counts"].split(SEPARATOR)])

    @property
    def predates_histories(self) -> bool:
        """Whether its log was split by a release that knew no users' histories. That knew no `data.items` either."""
        return "items" not in self.manifest.get("config", {}).get("data", {})

    def takes_the_inputs(self, type_names: Collection[str], catalogue: Catalogue | None) -> bool:
        """Whether its model can go on with these event types, and with the vectors of a shop's `catalogue`."""
        goals = self.manifest.get("goals")
        if goals and set(goals) != set(type_names):
            return False
        own = catalogue_facts(self.manifest)
        return own is None or catalogue is None or own.vector_size == catalogue.vector_size
