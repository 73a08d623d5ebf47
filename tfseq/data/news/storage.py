"""The three files in which a news model keeps its articles and reads."""

from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import parquet

from tfseq.data.catalogue import Catalogue
from tfseq.data.news.container import News
from tfseq.data.sessions import Sessions
from tfseq.data.settings import NewsSettings

READS_FILE = "reads.parquet"
_ARTICLES_FILE = "articles.parquet"
_SETTINGS_FILE = "news.json"


def save_news(news: News, folder: Path) -> None:
    """Stores the histories with nothing that tells whose they are: no id, no hash of one, and no order of ids."""
    reads = news.reads.take(np.argsort(news.reads.fingerprints()))
    columns = {"reader": reads.owners, "article": reads.items}
    if reads.times is not None:
        columns["time"] = reads.times
    parquet.write_table(pa.table(columns), folder / READS_FILE)
    parquet.write_table(news.articles.to_table(), folder / _ARTICLES_FILE, use_dictionary=False)
    (folder / _SETTINGS_FILE).write_text(news.settings.model_dump_json(include={"live_hours", "protocol"}))


def load_news(folder: Path) -> News:
    """What `save_news` stored. Every read is a target, and the readers are numbered afresh."""
    articles = Catalogue.from_table(parquet.ParquetFile(folder / _ARTICLES_FILE).read())
    table = parquet.ParquetFile(folder / READS_FILE).read()
    readers = table["reader"].to_numpy()
    starts = np.flatnonzero(np.append(True, readers[1:] != readers[:-1]))
    reads = Sessions(
        ids=articles.ids,
        items=table["article"].to_numpy(),
        lengths=np.diff(starts, append=len(table)),
        context=np.zeros_like(starts),
        times=table["time"].to_numpy() if "time" in table.column_names else None,
        users=np.arange(len(starts)),
    )
    return News(reads, articles, NewsSettings.model_validate_json((folder / _SETTINGS_FILE).read_text()))
