"""Run the benchmarks, then rewrite the tables in docs/performance.md and the chart beside it.

Other arguments go to pytest: ``-k imdb`` runs and refreshes only those rows.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from benchmarks import chart, records, tables

ROOT = Path(__file__).parents[1]


def write(quick):
    """Fill each marked part of the page from the saved rows. A quick run leaves ``docs/`` alone."""
    results = records.load(quick)
    if not results:
        sys.exit("No row has finished, so the page is unchanged.")
    folder = records.folder(quick) if quick else ROOT / "docs"
    page = (ROOT / "docs" / "performance.md").read_text(encoding="utf-8")
    drawn = chart.draw(results, folder / "performance.svg")
    parts = tables.parts(results)
    parts["chart"] = "![How many times faster than the fastest peer](performance.svg)" if drawn else ""
    for name, text in parts.items():
        before, _, after = re.split(rf"(?<=<!-- {name} -->\n)(.*)(?=<!-- /{name} -->)", page, flags=re.DOTALL)
        page = f"{before}\n{text}\n\n{after}"
    (folder / "performance.md").write_text(page, encoding="utf-8")
    print(f"Wrote {(folder / 'performance.md').relative_to(ROOT)}")


def main():
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--quick", action="store_true", help="small inputs; writes under .benchmarks/quick")
    parser.add_argument("--no-run", action="store_true", help="write from the rows already saved")
    options, rest = parser.parse_known_args()
    status = 0
    if not options.no_run:
        size = ["--quick", "--benchmark-quiet"] if options.quick else ["--verbose"]
        columns = "--benchmark-columns=min,median,rounds"
        command = [sys.executable, "-m", "pytest", "benchmarks", columns, *size, *rest]
        try:
            status = subprocess.call(command, cwd=ROOT)
        except KeyboardInterrupt:
            status = 130
    write(options.quick)
    return status


if __name__ == "__main__":
    sys.exit(main())
