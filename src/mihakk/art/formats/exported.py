"""A torch.export archive.

`torch.export.load` unpickles, and evaluates strings from the file as Python. So the graph is read
here as data, and each of its steps is a call to one of PyTorch's own tensor operators.
"""

import json
import operator
import zipfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch._export.serde import serialize

from mihakk.art.formats.any_batch import AnyBatch
from mihakk.art.formats.loaded import Loaded, completed, opening, wrapped

_ARITHMETIC = (
    "add",
    "sub",
    "mul",
    "floordiv",
    "truediv",
    "mod",
    "eq",
    "ne",
    "ge",
    "gt",
    "le",
    "lt",
)
# Any other text may be a file's name, or something to print.
_TEXT_ARGUMENTS = {"approximate", "padding", "mode", "equation", "rounding_mode", "indexing"}
_ENUMERATIONS: dict[str, dict[Any, Any]] = {
    "as_scalar_type": serialize._SERIALIZE_TO_TORCH_DTYPE,
    "as_layout": serialize._SERIALIZE_TO_TORCH_LAYOUT,
    "as_memory_format": serialize._SERIALIZE_TO_TORCH_MEMORY_FORMAT,
}
_PLAIN = {"as_int", "as_ints", "as_float", "as_floats", "as_bool", "as_bools", "as_string"}

Entry = dict[str, Any]


def load(path: Path, size: tuple[int, int] | None) -> Loaded:
    with opening(f"{path} safely"), zipfile.ZipFile(path) as archive:
        root = archive.namelist()[0].split("/")[0]
        program = json.loads(archive.read(f"{root}/models/model.json"))["graph_module"]
        stored: dict[str, tuple[str, Entry]] = {}
        for kind in ("weights", "constants"):
            listed = json.loads(archive.read(f"{root}/data/{kind}/model_{kind}_config.json"))
            for name, entry in listed["config"].items():
                if entry["use_pickle"]:
                    raise ValueError(f"its {name} is pickled")
                stored[name] = f"{root}/data/{kind}/{entry['path_name']}", entry["tensor_meta"]
        values = {n: _tensor(bytearray(archive.read(f)), meta) for n, (f, meta) in stored.items()}
        graph = _Graph(program, values)
        batch, *sides = (side.get("as_int") for side in graph.input["sizes"])
        shape = completed(sides, size)
        network = AnyBatch(graph, batch, shape) if batch else graph

    def write(copy: Any, folder: Path) -> None:
        """The archive stays as it is, and only its weights change."""
        with zipfile.ZipFile(path) as old, zipfile.ZipFile(folder / path.name, "w") as new:
            changed: dict[str, bytearray] = {}
            for name, weight in zip(graph.learned, copy.model.parameters(), strict=True):
                file, meta = stored[name]
                _tensor(changed.setdefault(file, bytearray(old.read(file))), meta).copy_(
                    weight.data
                )
            for file in old.namelist():
                new.writestr(file, changed.get(file) or old.read(file))

    return Loaded(wrapped(network, shape), write, path.name)


def _tensor(content: bytearray, meta: Entry) -> Tensor:
    """A view of `content`."""
    sizes, strides = ([each["as_int"] for each in meta[key]] for key in ("sizes", "strides"))
    flat = torch.frombuffer(content or bytearray(16), dtype=_type_of(meta))
    return flat.as_strided(sizes, strides, meta["storage_offset"]["as_int"])


def _type_of(meta: Entry) -> torch.dtype:
    return _ENUMERATIONS["as_scalar_type"][meta["dtype"]]


class _Graph(nn.Module):
    def __init__(self, program: Entry, values: dict[str, Tensor]) -> None:
        super().__init__()
        graph, specs = program["graph"], program["signature"]["input_specs"]
        self._nodes = [node for node in graph["nodes"] if ".aten._assert" not in node["target"]]
        self._outputs = graph["outputs"]
        self._attributes: dict[str, str] = {}
        self.learned: list[str] = []
        inputs = [spec["user_input"]["arg"]["as_tensor"] for spec in specs if "user_input" in spec]
        if len(inputs) != 1 or len(self._outputs) != 1:
            raise ValueError("it needs one input and one output, and to be exported in eval mode")
        self._input_name = inputs[0]["name"]
        self.input = graph["tensor_values"][self._input_name]
        for place, (kind, spec) in enumerate(pair for each in specs for pair in each.items()):
            if kind != "user_input":
                name = spec[f"{kind}_name"]
                self._attributes[spec["arg"]["name"]] = attribute = f"value{place}"
                if kind == "parameter":
                    self.learned.append(name)
                    self.register_parameter(attribute, nn.Parameter(values[name]))
                else:
                    self.register_buffer(attribute, values[name])
        # What each step is the last to read, so that memory is freed as in the original.
        last = {
            name: place for place, node in enumerate(self._nodes) for name in _names(node["inputs"])
        }
        self._spent: list[list[str]] = [[] for _ in self._nodes]
        for name in last.keys() - set(_names(self._outputs)):
            self._spent[last[name]].append(name)
        for node in self._nodes:
            _operator(node["target"])  # so that a bad step is refused before any runs

    def forward(self, x: Tensor) -> Tensor:
        known = {name: getattr(self, attribute) for name, attribute in self._attributes.items()}
        known[self._input_name] = x.to(_type_of(self.input))
        for node, spent in zip(self._nodes, self._spent, strict=True):
            given = [(each, _value(each["arg"], known, x.device)) for each in node["inputs"]]
            by_name = {each["name"]: value for each, value in given if each["kind"] == 2}
            in_order = [value for each, value in given if each["kind"] != 2]
            result = _operator(node["target"])(*in_order, **by_name)
            results = result if isinstance(result, tuple | list) else [result]
            known.update(zip(_names(node["outputs"]), results, strict=False))
            for name in spent:
                del known[name]
        return known[_names(self._outputs)[0]]


@cache
def _operator(target: str) -> Callable[..., Any]:
    match target.split("."):
        case ["torch", "ops", "aten", name, form] if not name.startswith("__"):
            found = getattr(getattr(torch.ops.aten, name), form)
            texts = {each.name for each in found._schema.arguments if "str" in str(each.type)}
            if isinstance(found, torch._ops.OpOverload) and texts <= _TEXT_ARGUMENTS:
                return found
        case ["_operator", name] if name in _ARITHMETIC:
            return getattr(operator, name)
    raise ValueError(f"its step {target} is no tensor operation")


def _value(argument: Entry, known: dict[str, Any], device: torch.device) -> Any:
    match next(iter(argument.items())):
        case "name" | "as_name", name:
            return known[name]
        case "as_none", _:
            return None
        case "as_device", _:
            return device
        case kind, plain if kind in _PLAIN:
            return plain
        case kind, number if kind in _ENUMERATIONS:
            return _ENUMERATIONS[kind][number]
        case _, list(parts):
            return [_value(part, known, device) for part in parts]
        case _, inner:
            return _value(inner, known, device)


def _names(entry: Any) -> list[str]:
    """Of the graph's values that an entry mentions, in order."""
    if isinstance(entry, dict):
        if "arg" in entry:
            return _names(entry["arg"])
        name = entry.get("name") or entry.get("as_name")
        return [name] if name else _names(list(entry.values()))
    return [name for part in entry for name in _names(part)] if isinstance(entry, list) else []
