"""Saved results as Markdown tables. A row without a saved result keeps the cells that the page has."""

import re
from collections import defaultdict
from statistics import median

from benchmarks.cases import CASES, SECTIONS
from benchmarks.entries import DEFAULT, OURS, REFERENCE
from benchmarks.judges import GAP
from benchmarks.sweep import PATIENCE

_SPEED_COLUMNS = (
    *("Call", "Workload", "fastlin", "Fastest peer", "Its time", "Ratio"),
    *("Gap", "Peer's gap", "Default", "Default's gap"),
)
_SHAPE_COLUMNS = ("Model", "Rows x columns", "Classes", "C", "Form")
_SCORES = {"Accuracy": "accuracy", "AUC": "auc", "Log loss": "log_loss"}
_ENTRY_COLUMNS = ("Row", "Entry", "Time", "Threads", "Rounds", "Gap", *_SCORES, "Passes", "Memory", "Limit")


def parts(results, published):
    """The text for each marked part of the page, and each case with its cells.

    ``published`` is the present text of the parts, or empty to keep nothing of it.
    """
    entries = _entries(results, _cells(published.get("entries", "")))
    shown = {(r["Call"], r["Workload"]): r for name in SECTIONS for r in _cells(published.get(name, ""))}
    rows = {case.name: _speed(case, results, shown, entries[case.name]) for case in CASES}
    standings = [(case, rows[case.name]) for case in CASES]
    return {
        "summary": f"{_summary(standings)}\n\n{_machines(results, published.get('summary', ''))}",
        **{
            name: _markdown([rows[case.name] for case in cases], _SPEED_COLUMNS)
            for name, cases in SECTIONS.items()
        },
        "resources": _resources(results, _cells(published.get("resources", ""))),
        "sweep": _sweep(results, published.get("sweep", "")),
        "entries": _markdown([row for of_case in entries.values() for row in of_case], _ENTRY_COLUMNS),
    }, standings


def shortfalls(results):
    """A line for each saved result that misses one of the project's targets."""
    for case in CASES:
        if case.floor and case.name in results:
            ratio = ratio_in(_standing(results[case.name]["entries"]))
            for kind, target in ("floor", case.floor), ("goal", case.goal):
                if target and ratio < target:
                    yield f"{case.name}: {times(ratio)}, under its {kind} of {target:g}x"
                    break
    for note in results.values():
        if "what" in note and not note["met"]:
            yield f"{note['what']}: {note['measured']}, against a target of {note['target']}"


def ratio_in(row):
    """The number in a row's cell; 0 if it has none."""
    return float(re.sub(r"[^\d.]", "", row.get("Ratio", "")) or 0)


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def times(ratio):
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.1f}x" if ratio >= 2 else f"{ratio:.2f}x"


def _is_timed(result):
    return result["status"] == "passed" and "seconds" in result


def _summary(standings):
    ratios = [ratio for _, row in standings if (ratio := ratio_in(row))]
    if not ratios:
        return "No row has a peer's time."
    close = sum(1 <= ratio < 3 for ratio in ratios)
    lines = [
        f"Over the {len(ratios)} rows that have a peer, fastlin's median lead is {times(median(ratios))}. "
        f"On {close} of them it leads by less than 3x."
    ]
    if losses := [row for _, row in standings if 0 < ratio_in(row) < 1]:
        lines.append("A peer is faster on:")
        lines.append("\n".join(f"- {row['Call']}, on {row['Workload']}" for row in losses))
    return "\n\n".join(lines)


def _machines(results, published):
    """Where most rows were measured, and then the exceptions."""
    exceptions = re.findall(r"(?m)^But `(.*?)` on: (.*)", published)
    machine_of = {name: machine for names, machine in exceptions for name in names.split("`, `")}
    machine_of |= {name: record["machine"] for name, record in results.items()}
    rows = defaultdict(list)
    for name, machine in machine_of.items():
        rows[machine].append(name)
    kept = re.search(r"(?m)^Measured on: (.*)", published)
    usual = kept[1] if kept else max(rows, key=lambda machine: len(rows[machine]))
    others = [
        f"But `{'`, `'.join(names)}` on: {machine}" for machine, names in rows.items() if machine != usual
    ]
    return "\n\n".join([f"Measured on: {usual}", *others])


def _speed(case, results, shown, entries):
    row = {"Call": case.title, "Workload": f"`{case.workload}`"}
    if case.name in results:
        row |= _standing(results[case.name]["entries"])
    else:
        row = shown.get(tuple(row.values()), row | {"fastlin": "not run"})
    for entry in entries:
        if entry["Entry"] == DEFAULT:
            row |= {"Default": entry["Time"], "Default's gap": entry.get("Gap", "")}
    return row


def _standing(entries):
    """The cells for fastlin, and for the fastest peer that gave a checked, timed answer."""
    if not _is_timed(ours := entries[OURS]):
        return {"fastlin": ours["status"]}
    cells = {"fastlin": duration(ours["seconds"]), "Gap": _gap(ours)}
    peers = {
        name: result
        for name, result in entries.items()
        if _is_timed(result) and name not in (OURS, REFERENCE) and (name != DEFAULT or result["gap"] <= GAP)
    }
    if not peers:
        return cells
    name, peer = min(peers.items(), key=lambda item: item[1]["seconds"])
    ratio = peer["seconds"] / ours["seconds"]
    return cells | {
        "Fastest peer": name,
        "Its time": duration(peer["seconds"]),
        "Ratio": f"**{times(ratio)}**",
        "Peer's gap": _gap(peer),
    }


def _resources(results, shown):
    rows = {row["What"]: row for row in shown}
    for n in sorted((record for record in results.values() if "what" in record), key=lambda r: r["order"]):
        rows[n["what"]] = {"What": n["what"], "Measured": n["measured"]}
    return _markdown(list(rows.values()), ("What", "Measured"))


def _sweep(results, published):
    """Only the shapes that are not far ahead have a row."""
    rows = {tuple(row[column] for column in _SHAPE_COLUMNS): row for row in _cells(published)}
    records = [record for record in results.values() if "shape" in record]
    for record in records:
        shape = record["shape"]
        size = f"{shape['rows']:,} x {shape['columns']:,}"
        key = (shape["model"], size, str(shape["classes"]), f"{shape['C']:g}", shape["form"])
        rows[key] = dict(zip(_SHAPE_COLUMNS, key, strict=True))
        if "seconds" not in record:
            rows[key]["fastlin"] = "unfinished"
        elif not record["peer"]:
            del rows[key]
        else:
            rows[key] |= {
                "fastlin": duration(record["seconds"]),
                "Its gap": _gap(record),
                "Solver": record["peer"],
                "Ratio": times(record["ratio"]) + (" **lost**" if record["ratio"] < 1 else ""),
            }
    total = (
        len(records) if not published else max(len(records), int(re.search(r"of (\d+) shapes", published)[1]))
    )
    ahead = f"fastlin is over {PATIENCE} times as fast on {total - len(rows)} of {total} shapes."
    columns = (*_SHAPE_COLUMNS, "fastlin", "Its gap", "Solver", "Ratio")
    return (
        f"{ahead} The others:\n\n{_markdown(sorted(rows.values(), key=ratio_in), columns)}" if rows else ahead
    )


def _entries(results, shown):
    """By case, a row for each of its entries."""
    published = defaultdict(list)
    for row in shown:
        if row["Row"]:
            of_case = published[row["Row"].strip("`")]
        of_case.append(row)
    return {
        case.name: [_entry(case, *item) for item in results[case.name]["entries"].items()]
        if case.name in results
        else published[case.name]
        for case in CASES
    }


def _entry(case, name, result):
    outcome = ": ".join(result[key] for key in ("status", "reason") if key in result)
    costs = {}
    if "memory" in result:
        limit = times(result["seconds"] / result["limit"]) if result["limit"] else ""
        costs = {
            "Passes": result["passes"] or "",
            "Memory": f"{result['memory'] / 1e6:.1f} MB",
            "Limit": limit,
        }
    return costs | {
        "Row": f"`{case.name}`" if name == OURS else "",
        "Entry": name,
        "Time": duration(result["seconds"]) if _is_timed(result) else " ".join(outcome.split()),
        "Threads": result.get("threads", ""),
        "Rounds": result.get("rounds", ""),
        "Gap": _gap(result),
        **{column: f"{result[key]:.3f}" if key in result else "" for column, key in _SCORES.items()},
    }


def _gap(result):
    if "gap" not in result:
        return ""
    return "<1e-9" if result["gap"] < 1e-9 else f"{result['gap']:.0e}".replace("e-0", "e-")


def _markdown(rows, columns):
    """A table of the columns that some row fills."""
    if not rows:
        return "Not run."
    columns = [column for column in columns if any(row.get(column) for row in rows)]
    lines = [columns, ["---"] * len(columns), *([str(row.get(c, "")) for c in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cells(text):
    """The rows of the table in ``text``, by column."""
    lines = [[cell.strip() for cell in line[1:-1].split(" | ")] for line in re.findall(r"(?m)^\|.*\|$", text)]
    return [dict(zip(lines[0], line, strict=True)) for line in lines[2:]]
