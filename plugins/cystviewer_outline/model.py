"""The plugin."""

from dataclasses import replace
from typing import TYPE_CHECKING, Literal

from pydantic import Field

from cystviewer.analysis.display import display_range, shown
from cystviewer.core import Box, Click, FileError, Image, Result, Segment, UsageError, WrongImageError
from cystviewer.core.numbers import number
from cystviewer.models import Card, Context, DataSource, Job, Model, Section, Settings

if TYPE_CHECKING:
    from cystviewer_outline.sam import Sam
    from cystviewer_outline.slices import Method

SAM = ("facebook/sam2.1-hiera-tiny", 156)


class OutlineSettings(Settings):
    method: Literal["auto", "sam", "classical"] = Field(
        "auto", description="auto is SAM, or the random walker where SAM cannot be downloaded."
    )
    slices: int = Field(0, ge=0, description="Follow the outline through up to this many slices each way.")
    box: str = Field("", description="A prompt for the command line: x0,y0,x1,y1 in pixels.")
    inside: str = Field("", description="Clicks inside the object, as x,y,x,y and so on.")
    outside: str = Field("", description="Clicks outside it.")
    frame: int = Field(0, ge=0, description="The frame that those three are on, from 0.")
    label: str = Field("lesion", min_length=1, description="What the segment is called.")

    def prompts(self) -> list[Box | Click]:
        try:
            box, inside, outside = (
                [number(one) for one in text.replace(",", " ").split()]
                for text in (self.box, self.inside, self.outside)
            )
            if len(box) not in (0, 4) or len(inside) % 2 or len(outside) % 2:
                raise ValueError("a box is four numbers, and a click two")
        except ValueError as error:
            raise UsageError(f"box, inside or outside: {error}.") from error
        clicks = [
            Click(x, y, self.frame, some is inside)
            for some in (inside, outside)
            for x, y in zip(some[::2], some[1::2], strict=True)
        ]
        return [*clicks, Box.around(box, self.frame)] if box else [*clicks]


class Outline(Model):
    card = Card(
        title="Outline by click or box",
        summary="Outlines what you box or click, on any image, and follows it through the slices. "
        "It weighs SAM 2.1 tiny, or else a random walker, against the ellipse in your box, and obeys each click.",
        data=(
            DataSource(
                name="SAM 2.1 tiny", credit="Ravi et al., Meta, 2024", terms="Apache 2.0; downloaded on first use"
            ),
            DataSource(
                name="MMOTU, to choose a few weights and to measure", credit="Zhao et al., 2022", terms="Not stated"
            ),
        ),
        figures=(
            Section(
                "Accuracy",
                "From a loose box on 100 held-out ovarian ultrasounds, the mean Dice is 0.89, and 0.94 "
                "after three simulated clicks. The ellipse in that box has 0.85. On 24 sarcomas it is 0.89 on the "
                "boxed slice, and 0.79 when followed through the tumour with no click.",
            ),
        ),
        limits=(
            "SAM learned from photographs, not scans. It knows no anatomy, and outlines whatever is boxed.",
            "Where an edge is faint it leans towards an ellipse, which suits cysts and masses, and not vessels.",
            "Following can stop early or run past a lesion's end. Check the first and last slices.",
        ),
    )
    settings = OutlineSettings
    takes_prompts = True
    download = SAM
    _sam: "Sam | None" = None
    _download_failed: FileError | None = None

    def prepare(self, image: Image, frame: int, context: Context) -> None:
        from cystviewer_outline.prompts import View

        if self._method("auto", context) is self._sam and self._sam:
            self._sam.encoded(View.of(shown(image, frame)), context)

    def _method(self, wanted: str, context: Context) -> "Method":
        from cystviewer_outline.classical import Walker

        if wanted == "classical":
            return Walker()
        try:
            if self._download_failed and wanted == "auto":  # waiting for the network again at each click helps nobody
                raise self._download_failed
            from cystviewer_outline.sam import Sam

            self._sam = self._sam or Sam(SAM[0], context)
        except FileError as error:
            if wanted == "sam":
                raise
            self._download_failed = error if context.may_download else None
            context.note("SAM is not downloaded, so the random walker outlined this.")
            return Walker()
        return self._sam

    def run(self, job: Job[OutlineSettings]) -> Result:
        """Prompts on a slice outline it. Without any, the first segment is followed on from its ends."""
        from cystviewer_outline.slices import follow, outline

        image, settings, frames = job.image, job.settings, job.image.shape[0]
        by_frame = _checked([*job.prompts, *settings.prompts()], image)
        given = next((one for one in job.segments if one.crop.size), None)
        if not (by_frame or given):
            raise UsageError("outline needs a box or a click, such as --set box=120,80,260,210, or a mask to follow.")
        method = self._method(settings.method, job.context)
        first = min(by_frame) if by_frame else given.origin[0] if given else 0
        image = replace(image, window=display_range(image, image.read(first)))  # the same on every slice
        parts = [
            Segment.at(
                "", outline(method, shown(image, frame), box, clicks, job.context)[None], (frame, 0, 0), image.shape
            )
            for frame, (box, clicks) in by_frame.items()
        ]
        start = Segment.joined("", parts, image.shape) if by_frame or not given else given
        parts, reach = [start], settings.slices or (0 if by_frame else frames)
        ends = (start.extent[0].start, -1), (start.extent[0].stop - 1, 1)
        for half, (end, step) in enumerate(ends if start.crop.size and reach else ()):
            onward = range(end + step, min(max(end + step * (reach + 1), -1), frames), step)
            mask = start.on_frame(end)
            for frame, found in follow(method, image, end, mask, onward, job.context.part(half / 2, half / 2 + 0.5)):
                parts.append(Segment.at("", found[None], (frame, 0, 0), image.shape))
        whole = Segment.joined(settings.label if by_frame or not given else given.label, parts, image.shape)
        return Result(segments=[whole]) if whole.crop.size else Result(notes=["Nothing was found there."])


def _checked(prompts: list[Box | Click], image: Image) -> dict[int, tuple[Box | None, list[Click]]]:
    """Each frame's last box, and its clicks."""
    frames, rows, cols, _ = image.shape
    found: dict[int, tuple[Box | None, list[Click]]] = {}
    for one in prompts:
        box, clicks = found.get(one.frame, (None, []))
        inside = (
            one.clipped(cols, rows)
            if isinstance(one, Box)
            else one
            if 0 <= one.x < cols and 0 <= one.y < rows
            else None
        )
        if not (inside and 0 <= one.frame < frames):
            raise WrongImageError(f"A prompt lies outside {image.name}, which is {cols} × {rows} × {frames}.")
        found[one.frame] = (inside, clicks) if isinstance(inside, Box) else (box, [*clicks, inside])
    if any(not (box or any(one.inside for one in clicks)) for box, clicks in found.values()):
        raise UsageError("Box the object or click inside it, before you click outside it.")
    return found
