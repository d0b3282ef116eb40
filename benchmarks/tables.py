"""Saved results as Markdown tables."""

from collections import defaultdict
from typing import NamedTuple

from benchmarks.cases import CASES, SECTIONS
from benchmarks.entries import DEFAULT, OURS, REFERENCE
from benchmarks.judges import GAP
from benchmarks.sweep import PATIENCE


class Standing(NamedTuple):
    """fastlin's result in a row, and that of the fastest peer."""

    ours: dict
    peer_name: str
    peer: dict

    @property
    def ratio(self):
        return self.peer["seconds"] / self.ours["seconds"]


def standing(case, results):
    """None unless fastlin and a peer both gave a checked, timed answer."""
    entries = results.get(case.name, {}).get("entries", {})
    timed = {name: result for name, result in entries.items() if _is_timed(result)}
    peers = [
        name
        for name, result in timed.items()
        if name not in (OURS, REFERENCE) and (name != DEFAULT or result["gap"] <= GAP)
    ]
    if OURS not in timed or not peers:
        return None
    fastest = min(peers, key=lambda name: timed[name]["seconds"])
    return Standing(timed[OURS], fastest, timed[fastest])


def parts(results):
    """The text for each marked part of the page."""
    return {
        "summary": _summary(results),
        **{section: _speed(cases, results) for section, cases in SECTIONS.items()},
        "resources": _resources(results),
        "sweep": _sweep(results),
        "entries": _entries(results),
    }


def duration(seconds):
    scale, unit = (1, "s") if seconds >= 0.9995 else (1e3, "ms") if seconds >= 0.9995e-3 else (1e6, "µs")
    return f"{seconds * scale:.3g} {unit}"


def times(ratio):
    return f"{ratio:,.0f}x" if ratio >= 100 else f"{ratio:.1f}x" if ratio >= 2 else f"{ratio:.2f}x"


def _is_timed(result):
    return result["status"] == "passed" and "seconds" in result


def _summary(results):
    targeted = [(case, standing(case, results)) for case in CASES if case.floor]
    ratios = [(case, row.ratio) for case, row in targeted if row]
    floors, goals = sum(r >= case.floor for case, r in ratios), sum(r >= case.goal for case, r in ratios)
    lines = [f"Of the {len(targeted)} rows with targets, {floors} reach their floor and {goals} their goal."]
    if len(ratios) < len(targeted):
        lines[0] += f" {len(targeted) - len(ratios)} have no result."
    losses = [case for case in CASES if (row := standing(case, results)) and row.ratio < 1]
    if losses:
        lines.append("A peer is faster on: " + "; ".join(f"{c.title}, `{c.workload}`" for c in losses) + ".")

    machines = defaultdict(list)
    for name, record in results.items():
        machines[record["machine"]].append(name)
    usual, *others = sorted(machines, key=lambda machine: -len(machines[machine]))
    lines.append(f"Measured on: {usual}")
    lines += [f"But `{'`, `'.join(machines[machine])}` on: {machine}" for machine in others]
    return "\n\n".join(lines)


def _speed(cases, results):
    rows = []
    for case in cases:
        row = {"Call": case.title, "Workload": f"`{case.workload}`"}
        rows.append(row)
        if not (result := standing(case, results)):
            entries = results.get(case.name, {}).get("entries", {})
            ours = entries.get(OURS, {"status": "not run"})
            row["fastlin"] = duration(ours["seconds"]) if _is_timed(ours) else ours["status"]
            continue
        ours, peer = result.ours, result.peer
        row |= {
            "fastlin": duration(ours["seconds"]),
            "Fastest peer": result.peer_name,
            "Its time": duration(peer["seconds"]),
            "Ratio": f"**{times(result.ratio)}**",
            "Floor": _verdict(result.ratio, case.floor),
            "Goal": _verdict(result.ratio, case.goal),
            "Gap": _gap(ours),
            "Peer's gap": _gap(peer),
            "Passes": ours["passes"] or "",
            "Memory": f"{ours['memory'] / 1e6:.1f} MB",
            "Limit": times(ours["seconds"] / ours["limit"]) if ours["limit"] else "",
        }
    return _markdown(rows)


def _resources(results):
    notes = sorted((record for record in results.values() if "what" in record), key=lambda r: r["order"])
    return _markdown(
        [
            {"What": n["what"], "Measured": n["measured"], "Target": n["target"]}
            | {"Met": "" if not n["target"] else "yes" if n["met"] else "**no**"}
            for n in notes
        ]
    )


def _sweep(results):
    records = sorted((record for record in results.values() if "shape" in record), key=lambda r: r["order"])
    close = [record for record in records if record["peer"]]
    rows = [
        {
            "Model": shape["model"],
            "Rows x columns": f"{shape['rows']:,} x {shape['columns']:,}",
            "Classes": shape["classes"],
            "C": f"{shape['C']:g}",
            "Form": shape["form"],
            "fastlin": duration(record["seconds"]),
            "Its gap": _gap(record),
            "Solver": record["peer"],
            "Ratio": times(record["ratio"]) + (" **lost**" if record["ratio"] < 1 else ""),
        }
        for record in sorted(close, key=lambda record: record["ratio"])
        for shape in [record["shape"]]
    ]
    ahead = (
        f"fastlin is over {PATIENCE} times as fast on {len(records) - len(close)} of {len(records)} shapes."
    )
    return f"{ahead} The others:\n\n{_markdown(rows)}" if rows else ahead


def _entries(results):
    rows = []
    for case in CASES:
        for name, result in results.get(case.name, {}).get("entries", {}).items():
            outcome = ": ".join(result[key] for key in ("status", "reason") if key in result)
            rows.append(
                {
                    "Row": f"`{case.name}`" if name == OURS else "",
                    "Entry": name,
                    "Time": duration(result["seconds"]) if _is_timed(result) else " ".join(outcome.split()),
                    "Rounds": result.get("rounds", ""),
                    "Gap": _gap(result),
                    "Accuracy": f"{result['accuracy']:.3f}" if "accuracy" in result else "",
                }
            )
    return _markdown(rows)


def _verdict(ratio, target):
    return "" if target is None else f"{target:g}x {'met' if ratio >= target else '**missed**'}"


def _gap(result):
    if "gap" not in result:
        return ""
    return "<1e-9" if result["gap"] < 1e-9 else f"{result['gap']:.0e}".replace("e-0", "e-")


def _markdown(rows):
    """A table of the columns that some row fills."""
    if not rows:
        return "Not run."
    columns = [column for column in max(rows, key=len) if any(row.get(column) for row in rows)]
    lines = [columns, ["---"] * len(columns), *([str(row.get(c, "")) for c in columns] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
