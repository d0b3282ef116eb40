"""Keywords that a model only hands on: cutting them to some rows, and routing to a splitter and a scorer."""

from typing import Any

from sklearn import get_config
from sklearn.utils import _safe_indexing
from sklearn.utils.metadata_routing import (
    MetadataRouter,
    MethodMapping,
    get_routing_for_object,
    process_routing,
)

from fastlin._types import Integers

Keywords = dict[str, Any]


def router_of(model: Any, own_request: Any, *, score_uses_scoring: bool = True) -> Any:
    """The metadata router. A splitter or scorer object makes its own requests; otherwise the model's hold."""
    router, own = MetadataRouter(owner=model), get_routing_for_object(own_request)
    if hasattr(model.cv, "split"):
        router.add(splitter=model.cv, method_mapping=MethodMapping().add(caller="fit", callee="split"))
        own.fit.add_request(param="groups", alias=own.fit.requests.get("groups") or False)
    if callable(model.scoring):
        methods = MethodMapping().add(caller="fit", callee="score")
        if score_uses_scoring:
            methods.add(caller="score", callee="score")
            own.score.add_request(param="sample_weight", alias=False)
        router.add(scorer=model.scoring, method_mapping=methods)
    return router.add_self_request(own)


def routed(model: Any, method: str, named: Keywords, others: Keywords) -> tuple[Keywords, Keywords | None]:
    """The keywords for the splitter and for the scorer. None for the scorer means: pass it the weights."""
    if not get_config()["enable_metadata_routing"]:
        if others:
            raise ValueError(
                f"{type(model).__name__}.{method} got {sorted(others)}, which only a splitter or a scorer "
                "could use. Leave that out, or call sklearn.set_config(enable_metadata_routing=True)."
            )
        return {}, None
    given = {name: value for name, value in named.items() if value is not None} | others
    found = process_routing(model, method, **given)
    splitter = dict(found["splitter"]["split"]) if method == "fit" and hasattr(model.cv, "split") else {}
    return splitter, dict(found["scorer"]["score"]) if callable(model.scoring) else None


def length(values: Any) -> int:
    """The number of rows; -1 for what has none."""
    if len(getattr(values, "shape", ())):
        return values.shape[0]
    return len(values) if isinstance(values, list | tuple) else -1


def take(value: Any, rows: Integers) -> Any:
    """Some rows of what a user passed, in the same form. scikit-learn 1.6 cannot index Arrow's types."""
    return value.take(rows) if type(value).__module__.startswith("pyarrow") else _safe_indexing(value, rows)


def of_rows(keywords: Keywords, rows: Integers, n_rows: int) -> Keywords:
    """Cut each keyword that has a value for every row down to these rows."""
    return {name: take(value, rows) if length(value) == n_rows else value for name, value in keywords.items()}
