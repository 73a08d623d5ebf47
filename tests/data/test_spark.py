import shutil

import numpy as np
import pandas as pd
import pytest

from tfseq import read_log
from tfseq.data.demo import shop_log

pytestmark = pytest.mark.skipif(not shutil.which("java"), reason="Spark needs Java")


@pytest.fixture(scope="module")
def spark():
    from pyspark.sql import SparkSession

    settings = {"spark.ui.enabled": "false", "spark.sql.shuffle.partitions": "3", "spark.driver.host": "127.0.0.1"}
    with SparkSession.builder.master("local[2]").config(map=settings).getOrCreate() as session:
        yield session


@pytest.mark.parametrize("key", ["session_id", "user_id"])
def test_spark_prepares_what_duckdb_does(spark, key):
    log = shop_log(sessions=300, items=40).to_pandas()
    log[key] = np.array(["a", "B", "ø", "𝄞", "ｚ", "007", "7"])[log.pop("session_id") % 7]  # noqa: RUF001
    log["timestamp"] = log.timestamp.dt.floor("20s")
    log = pd.concat([log, log[:20], log[20:30].assign(item_id=None)]).sample(frac=1, random_state=0)
    if key == "user_id":
        log["timeframe"] = np.random.default_rng(0).choice([1.0, 2.0, np.nan], len(log))
    else:
        log["user_id"] = log.index % 3
        log["session_id"] = log.session_id.replace("a", "-1")
        log["event"] = np.where(np.arange(len(log)) % 2, "view", "cart")
    jobs = len(spark.sparkContext.statusTracker().getJobIdsForGroup())
    duckdb, other = (
        read_log(log, engine=engine, columns={key.removesuffix("_id"): key}) for engine in ("duckdb", "spark")
    )
    assert len(spark.sparkContext.statusTracker().getJobIdsForGroup()) > jobs
    assert other.digest() == duckdb.digest()
    assert other.names == duckdb.names
    assert other.summary == duckdb.summary
    assert {"duplicate", "no_item"} <= set(other.summary.dropped)
