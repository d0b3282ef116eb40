from fastlin._types import Array, Floats

N_CELLS: int

def area(scores: Floats, positive: Array, weight: Floats | None, roc: bool) -> float | None: ...
def group_areas(
    scores: Floats,
    positive: Array,
    weight: Floats | None,
    edges: Array,
    roc_auc: Floats,
    average_precision: Floats,
) -> None: ...
def sort_rows(
    scores: Array, positive: Array, load: Array | None, items: Array, sorted_load: Array | None
) -> int: ...
def count_buckets(scores: Array, low: int, shift: int, bucket_of: Array, counts: Array) -> bool: ...
def fill_buckets(
    scores: Array,
    low: int,
    shift: int,
    bucket_of: Array,
    places: Array,
    positive: Array,
    load: Array | None,
    items: Array,
    sorted_load: Array | None,
) -> None: ...
def split_piece(items: Array, load: Array | None, start: int, stop: int) -> int: ...
def sort_pieces(items: Array, load: Array | None, edges: Array) -> None: ...
def tally_pieces(items: Array, weight: Floats | None, edges: Array, tallies: Floats) -> None: ...
def sum_precisions(items: Array, weight: Floats | None, edges: Array, ahead: Floats) -> float: ...
def fill_counts(
    items: Array,
    weight: Floats | None,
    edges: Array,
    ahead: Floats,
    first_below_zero: int,
    thresholds: Floats,
    tps: Floats,
    fps: Floats,
) -> None: ...
def fill_placements(
    items: Array,
    weight: Floats | None,
    edges: Array,
    ahead: Floats,
    positives: float,
    negatives: float,
    placements: Floats,
) -> None: ...
