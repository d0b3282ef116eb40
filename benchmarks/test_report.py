"""A partial run rewrites its own rows of the page, and keeps the others."""

from benchmarks import sweep, tables


def _result(seconds, peer_seconds):
    ours = {"status": "passed", "seconds": seconds, "gap": 1e-8, "passes": 3, "memory": 1e6, "limit": 0.5}
    peer = {"status": "passed", "seconds": peer_seconds, "gap": 1e-7, "threads": 1}
    return {"entries": {"fastlin": ours, "glum": peer}, "machine": "A laptop."}


def _shape(number, peer):
    shape = sweep.SHAPES[number]._asdict()
    return {"shape": shape, "seconds": 1.0, "peer": peer, "ratio": 2.0, "gap": 0.0, "machine": "A laptop."}


def test_a_partial_run_gives_the_page_of_all_the_results():
    note = {"what": "Memory", "measured": "1 MB", "target": "2 MB", "met": True, "order": [0]}
    earlier = {
        "logistic_tall": _result(1, 30),
        "logistic_wide": _result(1, 0.5),
        "sweep-0": _shape(0, "sag"),
        "sweep-1": _shape(1, "sag"),
        "sweep-2": _shape(2, None),
        "memory": note | {"machine": "A laptop."},
    }
    later = {"logistic_wide": _result(1, 3), "probe_few_shot": _result(2, 20), "sweep-1": _shape(1, None)}
    page, _ = tables.parts(earlier, {})
    merged, _ = tables.parts(later, page)
    assert merged == tables.parts(earlier | later, {})[0]
    assert "A peer is faster" in page["summary"]
    assert "3 rows that have a peer, fastlin's median lead is 10.0x" in merged["summary"]
    assert "A peer is faster" not in merged["summary"]
    assert "on 2 of 3 shapes" in merged["sweep"]


def test_only_what_misses_a_target_is_listed():
    note = {"what": "Memory", "measured": "3 MB", "target": "2 MB"}
    results = {"logistic_tall": _result(1, 30), "logistic_wide": _result(1, 3), "qda_tall": _result(1, 2)}
    assert list(tables.shortfalls(results | {"a": note | {"met": False}, "b": note | {"met": True}})) == [
        "logistic_wide: 3.0x, under its goal of 4x",
        "qda_tall: 2.0x, under its floor of 20x",
        "Memory: 3 MB, against a target of 2 MB",
    ]
