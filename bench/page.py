"""Puts the benchmark's results into the tables and the chart of the docs."""

import argparse
import re
from pathlib import Path

from bench import results
from bench.chart import draw_chart
from bench.tables import APART, all_tables

PAGES = (
    "performance.md",
    "precision.md",
    "formats.md",
    "memory.md",
    "python.md",
    "batches.md",
    "checkpoints.md",
    "voxels.md",
)


def fill(pages: dict[str, str], tables: dict[str, str]) -> dict[str, str]:
    """An empty table is replaced too, so that no figure of an earlier run stays behind."""
    filled = dict(pages)
    for name, table in tables.items():
        pattern = re.compile(f"<!-- table: {name} -->\n(.*?)<!-- end -->", re.DOTALL)
        for file, page in filled.items():
            if place := pattern.search(page):
                text = table or "Not measured."
                filled[file] = f"{page[: place.start(1)]}\n{text}\n\n{page[place.end(1) :]}"
                break
        else:
            raise ValueError(f"no page has a place for the table '{name}'")
    return filled


def read_pages(folder: Path) -> dict[str, str]:
    return {file: (folder / file).read_text() for file in PAGES}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.page", description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="for each part, the last file counts")
    parser.add_argument("--docs", type=Path, default=Path("docs"))
    arguments = parser.parse_args()
    parts = results.load(arguments.results)
    if "gpu" not in parts and set(parts) - set(APART):
        parser.error("the page and its chart need the results of the part 'gpu'")
    for file, page in fill(read_pages(arguments.docs), all_tables(parts)).items():
        (arguments.docs / file).write_text(page)
    if "gpu" in parts:
        (arguments.docs / "performance.svg").write_text(draw_chart(parts))


if __name__ == "__main__":
    main()
