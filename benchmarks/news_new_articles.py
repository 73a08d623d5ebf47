"""What a model makes of articles that nobody has read: whom it finds for them, and how many places they take."""

import tempfile
from dataclasses import replace

import numpy as np
import pyarrow as pa
from sklearn.feature_extraction.text import TfidfVectorizer

import tfseq
from tfseq.data.indices import UNKNOWN, indices_in
from tfseq.data.news import News
from tfseq.data.news.merging import Newest, merged
from tfseq.data.reading.impressions import Impressions
from tfseq.evaluation.news.lists import joined
from tfseq.ranking.ranker import Ranker

_CASES = 2000
_RIVALS = 100
_HISTORY = 50
_CASES_PER_CALL = 100
_UNREAD = 12
_READERS = 500
_GIBBERISH = "zxqv qqq"


def later_reads(test: News) -> tuple[np.ndarray, np.ndarray]:
    """The histories [reads, _HISTORY] and the articles of the targets."""
    reads = test.reads.target_events()
    return test.histories(reads, test.reads.positions[reads], _HISTORY)[0], test.reads.items[reads]


def later_clicks(log: News, impressions: Impressions) -> tuple[np.ndarray, np.ndarray]:
    """As `later_reads`, for the clicks of the log's readers."""
    clicks = np.flatnonzero(impressions.is_clicked)
    readers = np.repeat(impressions.readers, impressions.lengths)[clicks]
    owners = indices_in(pa.array(log.reads.users.astype(str)), pa.array(readers.astype(str)))
    articles = indices_in(log.ids, impressions.shown.take(clicks))
    is_known = (owners != UNKNOWN) & (articles != UNKNOWN)
    owners = owners[is_known]
    return log.histories(log.reads.offsets[owners + 1], log.reads.lengths[owners], _HISTORY)[0], articles[is_known]


def text_alone(ranker: Ranker, train: News, histories: np.ndarray, articles: np.ndarray) -> str:
    """Ranks reads of articles that nobody read in training among 100 other such, through `score_text`."""
    random = np.random.default_rng(0)
    is_new = np.isinf(train.clock.first_reads)[articles]
    pool = np.unique(articles[is_new])
    cases = random.permutation(np.flatnonzero(is_new & (histories[:, -1] != UNKNOWN)))[:_CASES]
    histories = histories[cases]
    candidates = np.array([[own, *random.choice(pool[pool != own], _RIVALS, replace=False)] for own in articles[cases]])

    def asked(rows: np.ndarray) -> np.ndarray:
        is_read = histories[rows] != UNKNOWN
        listed = train.articles.take(candidates[rows].ravel())
        everywhere = np.ones(candidates[rows].shape, bool)
        return ranker.signatures["score_text"](
            history=joined(train.ids.take(histories[rows][is_read]), is_read),
            texts=joined(listed.texts, everywhere),
            categories=joined(listed.categories, everywhere),
        )["scores"].numpy()

    words = TfidfVectorizer(min_df=2, sublinear_tf=True).fit_transform(train.articles.texts.to_pylist())
    likeness = [
        words[own] @ np.asarray(words[history[history != UNKNOWN]].sum(axis=0))[0]
        for history, own in zip(histories, candidates, strict=True)
    ]
    calls = np.array_split(np.arange(len(cases)), len(cases) // _CASES_PER_CALL + 1)
    scores = {"model": np.vstack([asked(rows) for rows in calls]), "TF-IDF": np.array(likeness)}
    # No model can know these, so they show how far a guess at popularity could go.
    scores["their later read counts"] = np.bincount(articles)[candidates] + random.random(candidates.shape)
    hits = {name: np.mean((own >= own[:, :1]).sum(axis=1) <= 10) for name, own in scores.items()}
    figures = ", ".join(f"{name} {100 * share:.1f}" for name, share in hits.items())
    return f"HR@10 of {len(cases):,} reads of {len(pool):,} new articles: {figures}"


def unread_places(model: tfseq.RARE) -> str:
    """Refreshes `model` with copies of eleven unread articles and one of gibberish, and asks for readers' top 10."""
    own = model.news
    random = np.random.default_rng(0)
    copied = own.articles.take(random.choice(np.flatnonzero(np.isinf(own.clock.first_reads)), _UNREAD, replace=False))
    ids = [f"new-{number}" for number in range(_UNREAD)]
    texts = pa.array([_GIBBERISH, *copied.texts.to_pylist()[1:]])
    categories = pa.array(["", *copied.categories.to_pylist()[1:]])
    new = replace(copied, ids=pa.array(ids), texts=texts, categories=categories).dated(np.full(_UNREAD, np.inf))
    model.informed_of(merged(own, Newest(new, None, None, {}), own.settings)[0])
    histories = own.reads.take(random.permutation(len(own.reads))[:_READERS]).to_lists().to_pylist()
    with tempfile.TemporaryDirectory() as folder:
        tfseq.export_model(model, folder)
        answers = tfseq.Recommender.load(folder).recommend_many(histories, k=10)
    is_listed = np.array([[name in answer.items for name in ids] for answer in answers])

    # Of the reads in each history, the share in each new article's category.
    category_of = dict(zip(own.ids.to_pylist(), own.articles.categories.to_pylist(), strict=True))
    read = [np.array([category_of[name] for name in history]) for history in histories]
    affinity = np.array([[np.mean(names == category) for category in categories.to_pylist()] for names in read])
    usual = np.average(affinity.mean(axis=0), weights=is_listed.sum(axis=0))
    return (
        f"{_UNREAD} unread articles take {is_listed.sum(axis=1).mean():.2f} of 10 places, and such articles earn "
        f"{10 * own.clock.early_share:.2f}. {_GIBBERISH!r} reaches {is_listed[:, 0].mean():.0%} of the readers. An "
        f"article's category has {affinity[is_listed].mean():.0%} of the reads of those whom it reaches, and "
        f"{usual:.0%} of everybody's"
    )
