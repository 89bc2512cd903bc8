"""Puts the benchmark's results into the tables and the chart of docs/performance.md."""

import argparse
import re
from pathlib import Path

from bench import results
from bench.chart import draw_chart
from bench.tables import all_tables


def fill(page: str, tables: dict[str, str]) -> str:
    """Every table is replaced, so that no figure of an earlier run stays behind."""
    for name, table in tables.items():
        opening, closing = f"<!-- table: {name} -->\n", "<!-- end -->"
        place = re.search(f"{opening}(.*?){closing}", page, re.DOTALL)
        if place is None:
            raise ValueError(f"the page has no place for the table '{name}'")
        page = f"{page[: place.start(1)]}\n{table or 'Not measured.'}\n\n{page[place.end(1) :]}"
    return page


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.page", description=__doc__)
    parser.add_argument("results", nargs="+", type=Path, help="for each part, the last file counts")
    parser.add_argument("--page", type=Path, default=Path("docs/performance.md"))
    arguments = parser.parse_args()
    parts = results.load(arguments.results)
    if "gpu" not in parts:
        parser.error("the page and its chart need the results of the part 'gpu'")
    arguments.page.write_text(fill(arguments.page.read_text(), all_tables(parts)))
    arguments.page.with_suffix(".svg").write_text(draw_chart(parts))


if __name__ == "__main__":
    main()
