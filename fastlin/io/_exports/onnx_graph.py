"""A small builder of ONNX graphs, and the links from scores to probabilities as parts of one."""

from typing import Any, NamedTuple

import numpy as np

import fastlin
from fastlin._runtime.extras import import_extra

# Those of ONNX 1.8, which runtimes have long read. Left alone, onnx would stamp its own, newest, versions.
_IR_VERSION = 7
_OPSETS = {"": 13, "ai.onnx.ml": 2}
LABEL, PROBABILITIES, SCORES = OUTPUTS = "label", "probabilities", "scores"


class Value(NamedTuple):
    """A tensor of the graph."""

    name: str


class Graph:
    """``graph("Add", x, 1.0)`` adds a node and returns its result. What is not a Value becomes a constant."""

    def __init__(self, dtype: np.dtype, input_names: list[str]) -> None:
        self.onnx = import_extra("onnx", "onnx", "to_onnx")
        self.dtype = dtype
        self._nodes: list[Any] = []
        self._constants: list[Any] = []
        self._inputs: list[Any] = []
        self._outputs: list[Any] = []
        self._order = {name: j for j, name in enumerate(input_names)}
        self._prefix = "t"
        while any(name.startswith(self._prefix) for name in input_names):
            self._prefix = f"_{self._prefix}"

    def __call__(self, operator: str, *operands: Any, domain: str = "", **attributes: Any) -> Value:
        inputs = [(x if isinstance(x, Value) else self._constant(x)).name for x in operands]
        name = f"{self._prefix}{len(self._nodes)}_{operator}"
        self._nodes.append(self.onnx.helper.make_node(operator, inputs, [name], domain=domain, **attributes))
        return Value(name)

    def input(self, name: str, dtype: Any, *shape: int) -> Value:
        if name in (*OUTPUTS, ""):
            raise ValueError(f"A column named {name!r} cannot name an input of the graph. Rename it.")
        self._inputs.append(self._declared(name, dtype, shape))
        return Value(name)

    def output(self, name: str, value: Value, dtype: Any, *shape: int) -> None:
        self._nodes.append(self.onnx.helper.make_node("Identity", [value.name], [name]))
        self._outputs.append(self._declared(name, dtype, shape))

    def cast(self, x: Value, dtype: Any = np.float64) -> Value:
        return self("Cast", x, to=self._type(dtype))

    def sum(self, x: Value, axis: int = 1, keep: bool = True) -> Value:
        return self("ReduceSum", x, [axis], keepdims=int(keep))

    def columns(self, x: Value, positions: Any) -> Value:
        return self("Gather", x, positions, axis=1)

    def side_by_side(self, parts: list[Value]) -> Value:
        return self("Concat", *parts, axis=1)

    def floor(self, x: Value) -> Value:
        """Through int64, since ONNX Runtime long had no Floor of float64. x - x carries NaN through."""
        whole = self.cast(self.cast(self("Where", self("Equal", x, x), x, 0.0), np.int64))
        return self("Add", self("Sub", whole, self.cast(self("Greater", whole, x))), self("Sub", x, x))

    def position(self, edges: Any, x: Value) -> Value:
        """How many of the rising edges are at most x, by a binary search; 0 for NaN."""
        depth = max(len(edges).bit_length(), 1)
        padded = np.full(1 << depth, np.nan)
        padded[1 : len(edges) + 1] = edges
        table, code = self._constant(padded), self._constant(0)
        for step in reversed([1 << bit for bit in range(depth)]):
            trial = self("Add", code, step)
            code = self("Where", self("GreaterOrEqual", x, self("Gather", table, trial)), trial, code)
        return code

    def codes(self, x: Value, keys: list[Any], other: int) -> Value:
        """The position of each string or integer among the keys, or else ``other``."""
        return self.look_up(x, {key: j for j, key in enumerate(keys)}, other)

    def look_up(self, x: Value, table: dict[Any, int], other: int) -> Value:
        keys, values = list(table), list(table.values())
        listed = {"keys_strings" if isinstance(keys[0], str) else "keys_int64s": keys}
        return self(
            "LabelEncoder", x, domain="ai.onnx.ml", values_int64s=values, default_int64=other, **listed
        )

    def best(self, scores: Value) -> Value:
        """The position of each row's first greatest score."""
        return self("ArgMax", scores, axis=1, keepdims=0)

    def softmax(self, scores: Value) -> Value:
        shares = self("Exp", self("Sub", scores, self("ReduceMax", scores, axes=[1])))
        return self("Div", shares, self.sum(shares))

    def log_sigmoid(self, z: Value) -> Value:
        tail = self("Log", self("Add", self("Exp", self("Neg", self("Abs", z))), 1.0))
        return self("Sub", self("Where", self("Less", z, 0.0), z, 0.0), tail)

    def normalised(self, claims: Value) -> Value:
        """Each class's claim over their sum; uniform where no class claims the row."""
        shares = self("Add", claims, self.cast(self("Equal", self.sum(claims), 0.0)))
        return self("Div", shares, self.sum(shares))

    def model(self, name: str, properties: dict[str, str]) -> Any:
        self._prune()
        self._inputs.sort(key=lambda declared: self._order[declared.name])
        helper, domains = self.onnx.helper, sorted({node.domain for node in self._nodes})
        model = helper.make_model(
            helper.make_graph(self._nodes, name, self._inputs, self._outputs, self._constants),
            ir_version=_IR_VERSION,
            opset_imports=[helper.make_opsetid(domain, _OPSETS[domain]) for domain in domains],
            producer_name="fastlin",
            producer_version=fastlin.__version__,
        )
        helper.set_model_props(model, properties)
        return model

    def _prune(self) -> None:
        """Drop what no output depends on, which a runtime would warn of."""
        needed, kept = {output.name for output in self._outputs}, []
        for node in reversed(self._nodes):
            if node.output[0] in needed:
                needed.update(node.input)
                kept.append(node)
        self._nodes = kept[::-1]
        self._constants = [constant for constant in self._constants if constant.name in needed]

    def _constant(self, values: Any) -> Value:
        name = f"{self._prefix}{len(self._constants)}_constant"
        self._constants.append(self.onnx.numpy_helper.from_array(np.asarray(values), name))
        return Value(name)

    def _declared(self, name: str, dtype: Any, shape: tuple[int, ...]) -> Any:
        return self.onnx.helper.make_tensor_value_info(name, self._type(dtype), ["N", *shape])

    def _type(self, dtype: Any) -> int:
        return self.onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
