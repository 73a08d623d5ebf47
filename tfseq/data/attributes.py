"""A catalogue's further columns, such as brand and price. Each holds numbers, or a list of labels for each item.

An item's first label is its whole value. The others are the parts of a path, top first, or the entries of a list.
"""

import re
from collections.abc import Sequence

import pyarrow as pa
import pyarrow.compute as pc

NUMBERS = pa.float64()
LABELS = pa.list_(pa.string())
MAX_ATTRIBUTES = 64
MAX_LABEL_CHARACTERS = 200
MAX_LABELS = 32
# In a field's text, this stands before each entry of a list.
ENTRY_MARK = "\x1f"

_EMPTY = pa.array(["NULL", "null", "\\N", "None", "NaN", "nan", "<NA>", "N/A", "n/a", "#N/A", "undefined", "-"])
_NAME_OF_IDS = re.compile(r"(^|[\W_])(?i:ids?|code|sku|ean|upc|gtin|isbn|brand|category)$|[a-z]I[dD]$")
_NAME_OF_PRICES = re.compile("price", re.IGNORECASE)
# Of a column's values, so many must be numbers. The others, such as "on request", then count as empty.
_LEAST_SHARE_OF_NUMBERS = 0.95
_LEAST_SHARE_OF_PRICES = 0.5
_SAMPLED_VALUES = 1000
_CURRENCY = (
    r"(?:(?:US|R|C|A)?\$|[€£¥₹₽₩₺]|kr\.?|zł|Kč|USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|INR|CNY|BRL|MXN)"
)
_AMOUNT = re.compile(rf"(?P<sign>[-+]?)(?:{_CURRENCY}\s?)?(?P<digits>-?[\d.,][\d.,'\seE+-]*?)(?:\s?{_CURRENCY})?")
# By decimal mark. More than 15 digits are an id's, which a float would round.
_SPELLINGS = {
    ".": re.compile(r"-?(?=\.?\d)(0|[1-9]\d{0,14}|[1-9]\d{0,2}([,'\s]\d{3}){1,4})?(\.\d+)?([eE][-+]\d\d?)?"),
    ",": re.compile(r"-?(0|[1-9]\d{0,14}|[1-9]\d{0,2}([.'\s]\d{3}){1,4})(,\d+)?"),
}
_HAS_LEADING_ZERO = r"^0\d+$"
# As pandas writes a list of texts.
_QUOTED_ENTRY = re.compile(r"""'([^']*)'|"([^"]*)\"""")
_WRITTEN_LIST = re.compile(r"""\[\s*(['"].*['"]\s*)?\]""", re.DOTALL)
_IS_NO_PATH = re.compile(r"://|<|^[\d/\s:]+$")


def attribute_of(name: str, texts: pa.Array, is_category: bool) -> pa.Array:
    """[items] numbers or labels, from the trimmed `texts` of the column of this name. Null where it is empty."""
    texts = pc.if_else(pc.is_in(texts, _EMPTY), pa.scalar(None, pa.string()), texts)
    if is_category or _NAME_OF_IDS.search(name) or pc.any(pc.match_substring_regex(texts, _HAS_LEADING_ZERO)).as_py():
        return labels_of(texts)
    given = texts.drop_null()
    sample = numbers_of(name, given[:: 1 + len(given) // _SAMPLED_VALUES])
    least_share = _LEAST_SHARE_OF_PRICES if _NAME_OF_PRICES.search(name) else _LEAST_SHARE_OF_NUMBERS
    is_of_numbers = len(sample) > 0 and len(sample.drop_null()) >= least_share * len(sample)
    return numbers_of(name, texts) if is_of_numbers else labels_of(texts)


def as_type(name: str, values: pa.Array, kind: pa.DataType) -> pa.Array:
    """An attribute as `NUMBERS` or `LABELS`. A few changed rows may look like another kind than their column is."""
    if values.type == kind:
        return values
    if kind == LABELS:
        return labels_of(values.cast(pa.string()))
    return numbers_of(name, whole_values(values))


def whole_values(labels: pa.Array) -> pa.Array:
    """[items] the first label of each, or null."""
    return pc.list_element(pc.list_slice(labels, 0, 1, return_fixed_size_list=True), 0)


def count_empty(values: pa.Array) -> int:
    """How many items have no value of this attribute."""
    return values.null_count if values.type == NUMBERS else whole_values(values).null_count


def numbers_of(name: str, texts: pa.Array) -> pa.Array:
    """Null where a text is no number. Where `1,299` could be either, the other values decide on the decimal mark."""
    encoded = texts.dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    with_point = pa.array([_number(text, ".") for text in distinct], NUMBERS)
    with_comma = pa.array([_number(text, ",") for text in distinct], NUMBERS)
    if with_comma.null_count < with_point.null_count:
        numbers = pc.coalesce(with_comma, with_point)
    elif with_comma.null_count == with_point.null_count and _NAME_OF_PRICES.search(name):
        # A price has no three decimals, so either mark divides thousands.
        numbers = pc.max_element_wise(with_point, with_comma)
    else:
        numbers = pc.coalesce(with_point, with_comma)
    return numbers.take(encoded.indices)


def _number(text: str, decimal_mark: str) -> float | None:
    amount = _AMOUNT.fullmatch(text[:MAX_LABEL_CHARACTERS])
    if not amount or not _SPELLINGS[decimal_mark].fullmatch(amount["digits"]):
        return None
    plain = re.sub(rf"[^-+eE\d{decimal_mark}]", "", amount["digits"]).replace(",", ".")
    return -float(plain) if amount["sign"] == "-" else float(plain)


def labels_of(texts: pa.Array) -> pa.Array:
    """[items] the labels of each text."""
    encoded = texts.dictionary_encode()
    distinct = encoded.dictionary.to_pylist()
    separator = _path_separator(distinct)
    return pa.array([_labels(text, separator) for text in distinct], LABELS).take(encoded.indices)


def _path_separator(texts: Sequence[str]) -> str | None:
    """A slash or a bar may be part of a name, as in AC/DC, unless most values have one."""
    paths = [text for text in texts if not _IS_NO_PATH.search(text)]
    if any(">" in path.strip(">") for path in paths):
        return ">"
    for separator in ("|", "/"):
        if 2 * sum(separator in path for path in paths) > len(texts):
            return separator
    return None


def _labels(text: str, separator: str | None) -> list[str]:
    whole = text
    parts = []
    if text.startswith(ENTRY_MARK):
        parts = _trimmed(text.split(ENTRY_MARK))
        whole = ", ".join(parts)
    elif _WRITTEN_LIST.fullmatch(text):
        parts = _trimmed([single or double for single, double in _QUOTED_ENTRY.findall(text)])
        whole = ", ".join(parts)
    elif separator:
        parts = _trimmed(text.split(separator))
    return [label[:MAX_LABEL_CHARACTERS] for label in [whole, *parts][:MAX_LABELS] if label]


def _trimmed(parts: Sequence[str]) -> list[str]:
    return [part.strip() for part in parts if part.strip()]
