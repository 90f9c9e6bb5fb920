"""An ONNX file. ONNX Runtime says what it answers, and a PyTorch conversion gives gradients."""

import json
import shutil
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import torch
from art.estimators.classification import BlackBoxClassifier

from mihakk.art.formats.any_batch import AnyBatch
from mihakk.art.formats.hugging_face import processor_of, real_names
from mihakk.art.formats.loaded import Loaded, completed, opening, shape_and_range, wrapped
from mihakk.errors import InputError

_RANGES = {"NominalRange_0_255": (0, 255), "Normalized_0_1": (0, 1), "Normalized_1_1": (-1, 1)}
_PROCESSOR, _CONFIG = "preprocessor_config.json", "config.json"
_LARGEST_FILE = 2**31 - 2**24  # protobuf's limit, less room for the graph


def load(path: Path, size: tuple[int, int] | None, picture_size: tuple[int, int]) -> Loaded:
    # An export from Hugging Face keeps its settings beside it, or one folder up.
    home = path.parent.parent if path.parent.name == "onnx" else path.parent
    with opening(path, "onnx"):
        import onnx
        import onnx2pytorch  # noqa: F401

        onnx.checker.check_model(path)  # the converter would take an unknown name for torch's
        proto = onnx.load(path)
        batch, sides, run = _session(path)
        stated = {entry.key: entry.value for entry in proto.metadata_props}
        span, process, settings = _RANGES.get(stated.get("Image.NominalPixelRange", "")), None, ""
        if (home / _PROCESSOR).exists():
            processor, process = processor_of(str(home), sides[0] or 3)
            shape, span = shape_and_range(process, picture_size)
            settings = processor.to_json_string()
        else:
            shape = completed(sides, size)
        probes = np.random.default_rng(0).random((3, *shape), np.float32)
        classes = max(2, (answers := run(probes)).shape[1])
        config = (
            json.loads((home / _CONFIG).read_bytes())
            if process and (home / _CONFIG).exists()
            else {}
        )
    network, sources = _converted(proto, batch, probes, answers)

    def write(copy: Any, folder: Path) -> None:
        """The graph stays as it is, and only its weights change."""
        new, weights = onnx.load(path), copy.model.state_dict()
        for tensor in (tensor for tensor in new.graph.initializer if tensor.name in sources):
            name, is_transposed = sources[tensor.name]
            values = (weights[name].T if is_transposed else weights[name]).cpu().numpy()
            tensor.CopyFrom(onnx.numpy_helper.from_array(values.reshape(tensor.dims), tensor.name))
        is_large = sum(weight.nbytes for weight in weights.values()) > _LARGEST_FILE
        onnx.save(new, folder / path.name, save_as_external_data=is_large)
        for beside in (_PROCESSOR, _CONFIG) if process else ():
            if (home / beside).exists():
                shutil.copyfile(home / beside, folder / beside)

    classifier = (
        BlackBoxClassifier(run, shape, classes, clip_values=span)
        if network is None
        else wrapped(network, shape, span)
    )
    loaded = Loaded(classifier, write, path.name, processor=process, processor_settings=settings)
    loaded.deployed = run
    loaded.name_labels(real_names(config.get("id2label", {})))
    return loaded


def _session(path: Path) -> tuple[int | None, list[int | None], Callable[[np.ndarray], np.ndarray]]:
    """The size of batch if it is fixed, one image's shape, and the scores for any batch."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    if len(inputs := session.get_inputs()) != 1 or len(session.get_outputs()) != 1:
        raise InputError(f"{path} is no classifier: it needs one input, and one output of scores.")
    batch, *sides = (side if isinstance(side, int) else None for side in inputs[0].shape)
    kind = inputs[0].type.removeprefix("tensor(").rstrip(")")

    def run(x: np.ndarray) -> np.ndarray:
        step = batch or len(x)
        filled = np.resize(
            x.round() if "int" in kind else x, (len(x) + -len(x) % step, *x.shape[1:])
        )
        parts = np.split(
            filled.astype(np.float32 if kind == "float" else kind), len(filled) // step
        )
        scores = [session.run(None, {inputs[0].name: part})[0].reshape(step, -1) for part in parts]
        return np.concatenate(scores)[: len(x)].astype(np.float32)

    return batch, sides, run


def _converted(
    proto: Any, batch: int | None, probes: np.ndarray, answers: np.ndarray
) -> tuple[torch.nn.Module | None, dict[str, tuple[str, bool]]]:
    """None unless it gives ONNX Runtime's scores, with gradients. A quantised graph does not."""
    from onnx2pytorch import ConvertModel

    if any(entry.domain not in ("", "ai.onnx") for entry in _nodes(proto.graph)):
        return None, {}
    by_content = _weights_by_content(proto.graph)
    try:
        with warnings.catch_warnings(action="ignore"), torch.random.fork_rng([]):
            network = ConvertModel(proto).eval()
            network = AnyBatch(network, batch, probes.shape[1:]) if batch else network
            given = network(x := torch.from_numpy(probes).requires_grad_()).reshape(answers.shape)
            (gradient,) = torch.autograd.grad(given[:, 0].sum(), x)
    except Exception:  # it lacks some operators, and fails on others
        return None, {}
    if np.abs(given.detach().numpy() - answers).max() > 1e-3 * np.abs(answers).max():
        return None, {}
    return (network, _traced(network, by_content)) if gradient.any() else (None, {})


def _nodes(graph: Any) -> list[Any]:
    inner = (each.g for node in graph.node for each in node.attribute if each.HasField("g"))
    return [*graph.node, *(node for body in inner for node in _nodes(body))]


def _weights_by_content(graph: Any) -> dict[int, str | None]:
    """None where the values are shared, as exporters do with equal ones."""
    from onnx.numpy_helper import to_array

    uses, found = Counter(name for node in _nodes(graph) for name in node.input), {}
    for tensor in graph.initializer:
        content = hash(to_array(tensor).tobytes())
        found[content] = tensor.name if uses[tensor.name] == 1 and content not in found else None
    return found


def _traced(
    network: torch.nn.Module, by_content: dict[int, str | None]
) -> dict[str, tuple[str, bool]]:
    """Each initialiser's parameter, and whether it is transposed. Other parameters are frozen."""
    sources = {}
    for name, weight in list(network.named_parameters()):
        forms = [weight.data, weight.data.T] if weight.ndim == 2 else [weight.data]
        found = [by_content.get(hash(form.numpy().tobytes())) for form in forms]
        if source := found[0] or found[-1]:
            sources[source] = name, not found[0]
        else:
            owner, _, attribute = name.rpartition(".")
            delattr(module := network.get_submodule(owner), attribute)
            module.register_buffer(attribute, weight.data)
    return sources
