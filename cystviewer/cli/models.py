"""The `models` command."""

from collections.abc import Sequence
from typing import Any

from cystviewer.cli.output import Output
from cystviewer.models import Compares, Section, Settings, Trains
from cystviewer.models.loaded import LoadedModel
from cystviewer.models.registry import list_models, load_model


def models(output: Output, name: str | None) -> None:
    if name:
        _describe(output, load_model(name))
        return
    for listing in list_models():
        if listing.model:
            card = listing.model.card
            record = {"name": listing.name, "title": card.title, "version": card.version}
            output.result(record, f"{listing.name}  {card.title}, version {card.version}")
        else:
            output.result({"name": listing.name, "error": listing.error}, f"{listing.name}  {listing.error}")


def _describe(output: Output, loaded: LoadedModel) -> None:
    model = loaded.model
    kinds: dict[str, type[Settings]] = {"settings": model.settings}
    if isinstance(model, Trains):
        kinds["training_settings"] = model.training_settings
    if isinstance(model, Compares):
        kinds["comparison_settings"] = model.comparison_settings
    record: dict[str, Any] = {
        "name": loaded.name,
        "card": model.card,
        "labels": model.labels,
        "questions": model.questions,
    }
    sections = model.card.sections()
    for key, kind in kinds.items():
        record[key] = [setting._asdict() for setting in kind.described()]
        rows = [(one.name, one.default, " ".join([one.description, *_one_of(one.choices)])) for one in kind.described()]
        sections.append(Section(key.replace("_", " ").capitalize(), table=[("Name", "Default", "Meaning"), *rows]))
    if model.questions:
        rows = [(one.name, one.kind, " ".join([one.text, *_one_of(one.choices)])) for one in model.questions]
        sections.append(Section("Findings that --set gives it", table=[("Name", "Kind", "Question"), *rows]))
    if isinstance(model, Compares):
        record["architectures"] = list(model.architectures())
        sections.append(Section("Architectures", ", ".join(record["architectures"])))
    output.result(record, f"{loaded.name}: {model.card.title}", sections)


def _one_of(choices: Sequence[object]) -> list[str]:
    return [f"One of: {', '.join(map(str, choices))}."] if choices else []
