"""Which model to put in the reader's hand for a kind of image."""

from collections.abc import Sequence

from cystviewer.core import Image
from cystviewer.models.loaded import LoadedModel, blaming_model
from cystviewer.study.review import Review


def best_model(models: Sequence[LoadedModel], review: Review, image: Image) -> LoadedModel | None:
    """One that is used in this study comes first, unless it only makes pictures."""
    used = _used(review, models)

    def merit(model: LoadedModel) -> float:
        if not model.takes(image):
            return -1
        counts = model.name in used and model.model.finds != "pictures"
        with blaming_model(model.name):
            return model.model.suits(image) + (1 + used[model.name] / 1000 if counts else 0)

    return max(models, key=merit, default=None)


def _used(review: Review, models: Sequence[LoadedModel]) -> dict[str, int]:
    """Those whose form or boxes the study has, and those that have run here. The latest has the highest number."""
    entries, study = review.study.entries.values(), review.study
    answered = {one.question for file in filter(None, map(review.file, entries)) for one in file.answers if one.outline}
    answered -= {one.name for one in study.questions}
    stored = (one.value for entry in entries for one in list(entry.models.values()))
    names = [
        *(one.name for one in models if answered & {each.name for each in one.model.questions}),
        *(one.name for one in models if one.model.finds == "boxes" and set(one.model.labels) & set(study.labels)),
        *(name for _, name in sorted((file.run.time, file.author) for file in stored if file.run)),
    ]
    return {name: at for at, name in enumerate(reversed(dict.fromkeys(reversed(names))))}
