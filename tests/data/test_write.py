import csv

import pyarrow as pa
import pytest
from pyarrow import parquet

from tfseq.data.write import write_table

BATCH = pa.record_batch({"item": ["=1+1", "-2+3", "@x\ny", "-12", "a,=b"], "score": [-1.0] * 5})


def test_formulas_stay_text_in_csv_and_untouched_in_parquet(tmp_path):
    for name in ("a.csv", "a.parquet"):
        assert write_table([BATCH], BATCH.schema, tmp_path / name) == 5
    with (tmp_path / "a.csv").open() as file:
        assert [row["item"] for row in csv.DictReader(file)] == ["'=1+1", "'-2+3", "'@x\ny", "-12", "a,=b"]
    assert parquet.read_table(tmp_path / "a.parquet").to_pydict() == BATCH.to_pydict()


def test_a_failure_leaves_no_file(tmp_path):
    def batches():
        yield BATCH
        raise MemoryError

    with pytest.raises(MemoryError):
        write_table(batches(), BATCH.schema, tmp_path / "a.csv")
    assert not list(tmp_path.iterdir())
