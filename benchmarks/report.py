"""Run the benchmarks, then rewrite the tables in docs/performance.md and the chart beside it.

It then prints the rows that miss the project's targets.

Other arguments go to pytest: ``-k imdb`` runs and refreshes only those rows, and the page keeps the others.
"""

import argparse
import re
import subprocess
import sys
from pathlib import Path

from benchmarks import chart, records, tables

ROOT = Path(__file__).parents[1]
_PART = re.compile(r"<!-- ([\w ]+) -->\n(.*?)<!-- /\1 -->", re.DOTALL)


def write(quick, keeps):
    """Fill each marked part of the page from the saved rows. If it ``keeps``, the page's other rows stay.

    A quick run leaves ``docs/`` alone.
    """
    results = records.load(quick)
    if not results:
        sys.exit("No row has finished, so the page is unchanged.")
    folder = records.folder(quick) if quick else ROOT / "docs"
    page = (ROOT / "docs" / "performance.md").read_text(encoding="utf-8")
    parts, standings = tables.parts(results, dict(_PART.findall(page)) if keeps else {})
    drawn = chart.draw(standings, folder / "performance.svg")
    parts["chart"] = "![How many times faster than the fastest peer](performance.svg)" if drawn else ""
    page = _PART.sub(lambda part: f"<!-- {part[1]} -->\n\n{parts[part[1]]}\n\n<!-- /{part[1]} -->", page)
    (folder / "performance.md").write_text(page, encoding="utf-8")
    print(f"Wrote {(folder / 'performance.md').relative_to(ROOT)}")
    if not quick:
        print(*tables.shortfalls(results), sep="\n")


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
    # Only a whole run knows that a row without a result no longer exists.
    write(options.quick, keeps=bool(rest) or options.no_run or status not in (0, 1))
    return status


if __name__ == "__main__":
    sys.exit(main())
