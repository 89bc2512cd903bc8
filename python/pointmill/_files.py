"""What work on many files has in common."""

import os
from collections.abc import Sequence

from . import _native
from ._errors import note, warn
from ._keywords import Path, Paths
from .reports import FileReport


def as_list(paths: Paths) -> list[Path]:
    return [paths] if isinstance(paths, str | os.PathLike) else list(paths)


def plan_files(
    scans: list[Path], folder: Path, format: str | None, previews: Path | None
) -> list[list[str]]:
    """The input, name, output and preview of each scan."""
    files: list[list[str]] = _native.list_scans(scans, folder, format or "")
    for file in files:
        picture = os.path.splitext(file[1])[0] + ".png"
        file.append(os.path.join(previews, picture) if previews else "")
    return files


def note_other_files(scans: list[Path], output: Path = "") -> None:
    for path in _native.find_other_files(scans, output):
        note(f"passing over {path}, which is not known as a scan")


def tell(reports: Sequence[FileReport]) -> None:
    """A file that fails raises nothing, so it must not go unseen."""
    for report in reports:
        for text in report.notes:
            note(f"{report.input}: {text}")
        for text in report.warnings:
            warn(f"{report.input}: {text}")
        if report.status == "failed":
            warn(f"{report.input} failed: {report.error}")
    if left := sum(report.status == "not_reached" for report in reports):
        warn(f"there is no room for {left} more outputs; make some, and go on with resume=True")
