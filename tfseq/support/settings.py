"""The base of all typed settings: frozen, and with unknown keys refused."""

import difflib
from collections.abc import Mapping
from typing import Any, Literal, Self, get_args, get_origin

import pydantic

from tfseq.errors import InputError

# Pydantic's own words for these name Python classes.
_PLAINER = {"path_type": "needs a path", "model_type": "needs indented `key: value` lines below it"}


class Settings(pydantic.BaseModel):
    """A section of a config. A subclass declares each setting as a field, with its meaning in a string below it."""

    model_config = pydantic.ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)

    @pydantic.model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        for key in values:
            if key not in cls.model_fields:
                close = difflib.get_close_matches(str(key).lower(), cls.model_fields, n=1)
                hint = f"Did you mean {close[0]!r}?" if close else f"Known: {', '.join(cls.model_fields)}."
                raise ValueError(f"unknown setting {key!r}. {hint}")
        return {key: value.lower() if cls._is_a_choice(key, value) else value for key, value in values.items()}

    @classmethod
    def _is_a_choice(cls, key: str, value: Any) -> bool:
        kind = cls.model_fields[key].annotation
        return isinstance(value, str) and Literal in map(get_origin, (kind, *get_args(kind)))

    @classmethod
    def parse(cls, values: Mapping[str, Any], source: str, context: Any = None) -> Self:
        """Validates some values, and raises an InputError that names each wrong key.

        Args:
            values: by key, with a mapping for each inner section.
            source: where they came from, for messages.
            context: is passed on to the fields' validators.
        """
        try:
            return cls.model_validate(values, context=context)
        except pydantic.ValidationError as error:
            lines = []
            for problem in error.errors():
                cause = _PLAINER.get(problem["type"], problem["msg"].removeprefix("Value error, "))
                key = ".".join(map(str, problem["loc"]))
                lines.append(": ".join(part for part in (source, key, cause) if part))
            raise InputError("\n".join(lines)) from None
