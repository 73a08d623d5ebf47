"""YAML in which values stay text, for each setting's own type to read. Else `007` would be 7, and `no` false."""

import re
from typing import Any

import yaml

MAX_BYTES = 100_000
# Counted with aliases written out, since a few lines of them can stand for billions.
_MAX_VALUES = 10_000


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict:
        """Refuses a key that is given twice; YAML would silently keep the last."""
        seen = set()
        for key in (key for key, _ in node.value if isinstance(key, yaml.ScalarNode)):
            key.value = plain_key(key.value)
            if key.value in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value!r} is given twice", problem_mark=key.start_mark)
            seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_sequence(self, node: yaml.SequenceNode, deep: bool = False) -> list:
        """In a list `NULL` is a word, such as an id."""
        words = (each.value for each in node.value)
        return [
            word if value is None else value
            for word, value in zip(words, super().construct_sequence(node, deep), strict=True)
        ]


for _kind in ("bool", "int", "float", "timestamp"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_kind}", lambda _, node: node.value)


def plain_key(key: str) -> str:
    """A key as the settings spell it: in lower case, with underscores for spaces and dashes."""
    return re.sub(r"[\s-]+", "_", key.strip().lower())


def parse(content: bytes) -> Any:
    """The values in a YAML file's `content`, or None if it is empty. Raises a ValueError that names the cause."""
    if len(content) > MAX_BYTES:
        raise ValueError(f"it is longer than {MAX_BYTES:,} bytes")
    try:
        loader = _Loader(content)
        root = loader.get_single_node()
        if root is None:
            return None
        _refuse_too_many_values(root)
        return loader.construct_document(root)
    except RecursionError:
        raise ValueError("it is nested too deeply") from None
    except yaml.YAMLError as error:
        raise ValueError(str(error)) from error


def _refuse_too_many_values(root: yaml.Node) -> None:
    waiting: list[Any] = [root]
    count = 0
    while waiting:
        count += 1
        if count > _MAX_VALUES:
            raise ValueError(f"it holds over {_MAX_VALUES:,} values")
        node = waiting.pop()
        if isinstance(node, tuple):  # a key and its value
            waiting += node
        elif isinstance(node, yaml.CollectionNode):
            waiting += node.value
