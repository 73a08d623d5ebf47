"""How a log and its catalogue are to be read."""

from typing import Annotated, Literal, NamedTuple

from pydantic import BeforeValidator, Field, PositiveFloat

from tfseq.support.settings import Settings

ORDER_ONLY = "order"
_HAS_A_DAY = "%-?[djcx]"
Encoding = Literal["utf-8", "utf-16", "cp1252", "latin-1"]
Texts = Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str | int) else value)]


class Columns(Settings):
    """Names of the log's columns. One that is left out is found by its usual names."""

    session: str | None = None
    """Events that share this value are one session."""
    user: str | None = None
    """Joins a person's visits. Where there is no session, each user's events are cut into sessions at a gap."""
    item: str | None = None
    """What was clicked."""
    time: str | None = None
    """When: a date and time, Unix time in any unit, or a counter."""
    order: str | None = None
    """A number that orders events of the same time. Without it, the order of the rows does."""
    type: str | None = None
    """The kind of event, such as a view or a purchase."""


class LogSettings(Settings):
    columns: Columns = Columns()
    """Which column is which."""
    header: tuple[str, ...] | None = None
    """The column names of a text file that has no header line."""
    separator: str | None = Field(default=None, pattern=r"^[\x01-\x09!#-~]{1,4}$")
    """One to four ASCII characters between the fields of text files. The usual separators need no setting."""
    encoding: Encoding = "utf-8"
    """Of text files."""
    time_format: str | None = Field(default=None, pattern=f"{_HAS_A_DAY}|^{ORDER_ONLY}$")
    """A strptime pattern with a day in it, such as `%d/%m/%Y %H:%M`. Or `order`, if small numbers are no dates."""
    session_gap_minutes: PositiveFloat = 30.0
    """A longer pause starts a new session, when the log has users and no sessions."""
    session_scope: Literal["log", "user"] = "log"
    """Where a session's id is unique. With `user`, two users' sessions of one id stay apart."""
    max_unreadable_share: float = Field(default=0.05, ge=0, le=1)
    """A log is refused if more of its rows than this are malformed or have an unreadable time."""
    event_types: Texts = ()
    """Only events of these types count, whatever their case. Left out, all do."""
    missing_ids: Texts = ()
    """Values that stand for no session, user or item, such as `0` for an anonymous reader."""
    real_ids: Texts = ()
    """Ids that only look like a missing value, such as an item named `None`."""
    item_separator: str | None = Field(default=None, min_length=1)
    """Divides an item field that holds several ids, oldest first. The log then needs no time."""
    max_session_clicks: int = Field(default=10_000, ge=2)
    """A longer session, or history of reads, is taken for a robot's and dropped."""
    engine: Literal["duckdb", "spark"] = "duckdb"
    """What filters the events, cuts sessions and sorts them."""

    @property
    def time_pattern(self) -> str | None:
        """The `time_format`, if it is a strptime pattern."""
        return None if self.time_format == ORDER_ONLY else self.time_format


class ArticleColumns(Settings):
    """Names of the article file's columns. One that is left out is found by its usual names."""

    id: str | None = None
    """The article's id, as the log spells it. Also in the file of vectors."""
    title: str | None = None
    """The headline."""
    text: str | None = None
    """The first paragraph, or more."""
    category: str | None = None
    """The section of the site."""
    published: str | None = None
    """When it came out, in any spelling that the log's times may have."""


class ItemColumns(Settings):
    """Names of a shop catalogue's columns. One that is left out is found by its usual names."""

    id: str | None = None
    """The item's id, as the log spells it. Also in the file of vectors."""
    title: str | None = None
    """The product's name."""
    text: str | None = None
    """Its description."""
    category: str | None = None
    """Its category, or a path such as `Camping > Tents`. Never read as a number."""
    published: str | None = None
    """When it was added. It is no attribute, and the model does not use it."""


CatalogueColumns = ArticleColumns | ItemColumns


class CatalogueFormat(NamedTuple):
    """How a file of articles or of items is read."""

    noun: Literal["article", "item"]  # what messages call a row, and how the names of its settings begin
    columns: CatalogueColumns
    header: tuple[str, ...] | None
    encoding: Encoding
    published_format: str | None = None


class CatalogueSettings(LogSettings):
    attribute_columns: Texts | None = None
    """The catalogue's further columns that are kept, beside its category. Left out: the first 64."""


class ShopSettings(CatalogueSettings):
    item_columns: ItemColumns = ItemColumns()
    """Which column of a shop's catalogue is which."""
    item_header: tuple[str, ...] | None = None
    """The column names of a catalogue that has no header line."""
    item_encoding: Encoding | None = None
    """Of the catalogue, if it differs from `encoding`."""

    @property
    def item_format(self) -> CatalogueFormat:
        return CatalogueFormat("item", self.item_columns, self.item_header, self.item_encoding or self.encoding)


class NewsSettings(CatalogueSettings):
    article_columns: ArticleColumns = ArticleColumns()
    """Which column of the article file is which."""
    article_header: tuple[str, ...] | None = None
    """The column names of an article file that has no header line."""
    article_encoding: Encoding | None = None
    """Of the article file, if it differs from `encoding`."""
    published_format: str | None = Field(default=None, pattern=_HAS_A_DAY)
    """As `time_format`, for the articles' publication times."""
    live_hours: PositiveFloat | None = None
    """How long an article is live. Left out: 48, or as long as it takes to cover nine tenths of the reads."""
    protocol: Literal["live", "paper"] | None = None
    """How news is split and judged. Left out: `live` if the log has a clock and the recipe is not `original`."""

    @property
    def article_format(self) -> CatalogueFormat:
        encoding = self.article_encoding or self.encoding
        return CatalogueFormat("article", self.article_columns, self.article_header, encoding, self.published_format)
