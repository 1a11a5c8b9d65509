"""The `demo` command."""

from pathlib import Path

from cystviewer.cli.output import Output
from cystviewer.cli.scoring import figures_of, sections_of
from cystviewer.workflows import demo as demo_study


def demo(output: Output, folder: Path | None, device: str) -> Path:
    """Returns the study's folder."""
    folder = folder or demo_study.default_folder()
    with output.working("Demo") as context:
        compared = demo_study.make_demo(folder, context, device)
    output.say(f"The study is in {folder}\n{demo_study.NOTICE}")
    for name, one in compared.items():
        record = {"model": name, "study": folder, "synthetic": True} | figures_of(one)
        output.result(record, f"{name}, on synthetic images", sections_of(one)[:2])
    return folder
