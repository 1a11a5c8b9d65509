"""A model's settings: declared once, for the form, the command line, validation and the record."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from cystviewer.core import UsageError


class Setting(NamedTuple):
    name: str
    title: str
    description: str
    default: Any
    kind: str
    """JSON Schema's type: boolean, integer, number, string and so on."""
    optional: bool
    choices: list[Any]
    presets: list[str]
    """The `examples` of a field whose `format` is `file-path`: names that stand in place of a file."""


class Settings(BaseModel):
    """Subclass it with pydantic fields. Every field needs a default."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def checked(cls, values: Mapping[str, Any], others: Sequence[str] = ()) -> Self:
        """Text is converted to each field's type. An error names `others` as settings too."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            known = ", ".join([*cls.model_fields, *others]) or "none"
            faults = [
                f"There is no setting '{fault['loc'][0]}'; the settings are: {known}."
                if fault["type"] == "extra_forbidden"
                else f"{'.'.join(map(str, fault['loc'])) or 'settings'}={fault['input']}: {fault['msg']}."
                for fault in error.errors()
            ]
            raise UsageError(" ".join(faults)) from error

    def as_command(self, start: str) -> str:
        """For a card: the command line, with those that are not at their defaults."""
        changed = self.model_dump(exclude_defaults=True)
        return " ".join([f"cystviewer {start} DATA --out DIR", *(f"--set {k}={v}" for k, v in changed.items())])

    @classmethod
    def described(cls) -> list[Setting]:
        schema = cls.model_json_schema()
        settings = []
        for name, field in schema["properties"].items():
            options = field.get("anyOf", [field])
            main = next(option for option in options if option.get("type") != "null")
            main = schema["$defs"][main["$ref"].rpartition("/")[2]] if "$ref" in main else main
            settings.append(
                Setting(
                    name,
                    cls.model_fields[name].title or name.replace("_", " ").capitalize(),
                    field.get("description", ""),
                    field.get("default"),
                    main.get("type", "string"),
                    any(option.get("type") == "null" for option in options),
                    main.get("enum", []),
                    field.get("examples", []) if field.get("format") == "file-path" else [],
                )
            )
        return settings


def listed(text: str) -> list[str]:
    """The different names in a setting that has commas between them."""
    return list(dict.fromkeys(one.strip() for one in text.split(",") if one.strip()))


def chosen_methods(text: str, known: Sequence[str]) -> list[str]:
    """Those of the known ones that a setting lists, in any letter case."""
    names = listed(re.sub("[_+]", "-", re.sub(r"\s", ",", text.casefold())))
    if wrong := [one for one in names if one not in known]:
        raise UsageError(f"There is no method '{wrong[0]}'; use {', '.join(known)}.")
    return names
