"""What a shop's catalogue was read as, and how it fits its log."""

from dataclasses import dataclass
from typing import Self

import pyarrow as pa

from tfseq.data.attributes import NUMBERS, count_empty
from tfseq.data.catalogue import Catalogue
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.support.listing import listing


@dataclass(frozen=True)
class ItemSummary:
    rows: int
    columns: dict[str, str]  # role: name
    attributes: dict[str, str]  # name: "numbers" or "labels"
    unused_columns: list[str]
    items_without_a_row: int  # of the log's distinct ids, after its filters
    rows_without_clicks: int
    empty_fields: dict[str, int]  # by column, where there are any

    @classmethod
    def of(cls, catalogue: Catalogue, clicked_ids: pa.Array) -> Self:
        """Of a `catalogue` that comes straight from a file, and the log's distinct `clicked_ids`."""
        attributes = {name: catalogue.attributes[name].combine_chunks() for name in catalogue.attributes.column_names}
        empty = {name: count_empty(values) for name, values in attributes.items()}
        if "title" in catalogue.columns and catalogue.titles is not None:
            empty[catalogue.columns["title"]] = catalogue.titles.to_pylist().count("")
        if catalogue.vectors is not None:
            empty["vector"] = int((~catalogue.vectors.any(axis=1)).sum())
        covered = int((indices_in(catalogue.ids, clicked_ids) != UNKNOWN).sum())
        return cls(
            rows=len(catalogue),
            columns=catalogue.columns,
            attributes={name: "numbers" if values.type == NUMBERS else "labels" for name, values in attributes.items()},
            unused_columns=list(catalogue.unused_columns),
            items_without_a_row=len(clicked_ids) - covered,
            rows_without_clicks=len(catalogue) - covered,
            empty_fields={name: count for name, count in empty.items() if count},
        )

    def table(self) -> list[tuple[str, str]]:
        """Labels and values, for people."""

        def names_of(kind: str) -> str:
            return listing([name for name in self.attributes if self.attributes[name] == kind]) or "none"

        return [
            ("catalogue rows", f"{self.rows:,}"),
            *((f"catalogue {role} column", repr(name)) for role, name in self.columns.items()),
            ("columns of labels", names_of("labels")),
            ("columns of numbers", names_of("numbers")),
            ("catalogue columns not used", listing(self.unused_columns) or "none"),
            ("items without a row", f"{self.items_without_a_row:,}"),
            ("rows without clicks", f"{self.rows_without_clicks:,}"),
            ("empty fields", self._empty_fields()),
        ]

    def __str__(self) -> str:
        return (
            f"{self.rows:,} rows, {self.rows_without_clicks:,} of them without clicks; "
            f"{self.items_without_a_row:,} items without a row; empty fields: {self._empty_fields()}"
        )

    def _empty_fields(self) -> str:
        return ", ".join(f"{count:,} in {name!r}" for name, count in self.empty_fields.items()) or "none"
