"""The methods that `Client` and `Recommender` share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

from . import calls
from .answers import Answer, Scores
from .calls import Call, Reply, Request, Result
from .events import Times, Types
from .inputs import DEFAULT_K, Ids, Numbers
from .rules import Boost, MaxPer, Where


class Methods(ABC):
    """Lists of raw ids in, typed results out. A subclass says how a request reaches the model."""

    @abstractmethod
    def _sender(self) -> Callable[[Request], Reply]:
        """The function that answers the requests of one call, which begins now."""

    def recommend(
        self,
        history: Ids,
        k: int = DEFAULT_K,
        exclude: Ids = (),
        candidates: Ids | None = None,
        *,
        types: Types | None = None,
        times: Times | None = None,
        goal: str | None = None,
        where: Where | None = None,
        max_per: MaxPer | None = None,
        boost: Boost | None = None,
    ) -> Answer:
        """The best next items.

        Args:
            history: the ids that were clicked, oldest first.
            k: how many items, from 0 to 1,000.
            exclude: items that must not be shown.
            candidates: the only items that may be shown. Left out, the whole catalogue.
            types: each event's type, such as "view" or "cart", with None for one that is not known.
            times: likewise each event's time, in Unix seconds or as a datetime. One without a zone is in UTC.
            goal: the event type to predict, such as "purchase".
            where: what an item must have in each of these columns of the catalogue: a value, any of a list of values,
                or a number within `{"min": ..., "max": ...}`.
            max_per: for each of these columns, how many of the items may share a value.
            boost: by column and value, a factor for the odds of the items that have it.
        """
        wanted = calls.wishes(k, exclude, candidates, goal, where, max_per, boost)
        return self._run(calls.recommend_many([history], [types], [times], wanted))[0]

    def recommend_many(
        self,
        histories: Sequence[Ids],
        k: int = DEFAULT_K,
        exclude: Ids = (),
        candidates: Ids | None = None,
        *,
        types: Sequence[Types | None] | None = None,
        times: Sequence[Times | None] | None = None,
        goal: str | None = None,
        where: Where | None = None,
        max_per: MaxPer | None = None,
        boost: Boost | None = None,
    ) -> list[Answer]:
        """As `recommend`, for any number of histories. The other arguments hold for them all.

        Args:
            histories: each a list of ids, oldest first.
            types: a list for each history, or None for one that has none. So is `times`.
        """
        wanted = calls.wishes(k, exclude, candidates, goal, where, max_per, boost)
        return self._run(calls.recommend_many(histories, types, times, wanted))

    def similar(self, item: str | int, k: int = DEFAULT_K) -> Answer:
        """The other items that are most like one, with their cosines.

        Args:
            item: its id. An unknown one gets no items, and the status `unknown_item`.
            k: how many items, from 0 to 1,000.
        """
        return self.similar_many([item], k)[0]

    def similar_many(self, items: Ids, k: int = DEFAULT_K) -> list[Answer]:
        """As `similar`, for each of `items`."""
        return self._run(calls.for_items("similar", items, k))

    def bought_together(self, item: str | int, k: int = DEFAULT_K) -> Answer:
        """For a GRU4Rec whose log has purchases: the other items that are bought with one. Otherwise as `similar`."""
        return self.bought_together_many([item], k)[0]

    def bought_together_many(self, items: Ids, k: int = DEFAULT_K) -> list[Answer]:
        """As `bought_together`, for each of `items`."""
        return self._run(calls.for_items("bought_together", items, k))

    def step(
        self,
        history: Ids,
        state: str = "",
        k: int = DEFAULT_K,
        exclude: Ids = (),
        candidates: Ids | None = None,
        *,
        types: Types | None = None,
        times: Times | None = None,
        goal: str | None = None,
        where: Where | None = None,
        max_per: MaxPer | None = None,
        boost: Boost | None = None,
    ) -> Answer:
        """For GRU4Rec: as `recommend`, at a constant cost.

        Args:
            history: all the ids that were clicked, oldest first.
            state: that of the answer for `history` without its last click. Only that click is then sent, unless
                the model cannot use the state.
            types: one for each id of `history`. So is `times`.
        """
        wanted = calls.wishes(k, exclude, candidates, goal, where, max_per, boost)
        return self._run(calls.step(history, types, times, state, wanted))

    def score_live(self, history: Ids, candidates: Ids, ages: Numbers, reads: Numbers, counters: Any = None) -> Scores:
        """For RARE: scores known articles from the caller's own counts. None stands for a number that is not known.

        Args:
            history: the ids that were read, oldest first.
            candidates: the articles to score.
            ages: each candidate's, in seconds.
            reads: each candidate's recent reads.
            counters: [candidates, further columns], as nested lists or an array.
        """
        return self._run(calls.score_live(history, candidates, ages, reads, counters))

    def score_text(self, history: Ids, texts: Sequence[str], categories: Ids = ()) -> Scores:
        """For RARE: scores articles that the model has never seen.

        Args:
            history: the ids that were read, oldest first.
            texts: each article's title and text.
            categories: one for each text, or none at all.
        """
        return self._run(calls.score_text(history, texts, categories))

    def _run(self, call: Call[Result]) -> Result:
        send = self._sender()
        try:
            request = next(call)
            while True:
                request = call.send(send(request))
        except StopIteration as done:
            return done.value
