"""What output calls the things in a log."""

from typing import NamedTuple


class Words(NamedTuple):
    click: str
    clicks: str
    clicked: str
    sessions: str
    items: str


def words_for(is_news: bool) -> Words:
    if is_news:
        return Words("read", "reads", "read", "readers", "articles")
    return Words("click", "clicks", "clicked", "sessions", "items")
