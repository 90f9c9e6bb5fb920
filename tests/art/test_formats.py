"""Each format opens to the vendor's own answers, and a retrained copy is saved back into it."""

import json
import pickle
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
import timm
import torch
from art.estimators.classification import TensorFlowV2Classifier
from onnxruntime.quantization import quantize_dynamic
from safetensors.torch import save_file
from torch import nn
from transformers import ResNetConfig, ResNetForImageClassification, ViTImageProcessor

from mihakk.art.bridge import has_gradients, model_of, pixels_of, trainable_copy
from mihakk.art.loading import load_model
from mihakk.errors import InputError
from tests.backdoor import world

X = torch.rand(5, 3, 32, 32, generator=torch.Generator().manual_seed(0))
pytestmark = pytest.mark.filterwarnings("ignore")  # the exporters have much to say


def network(name="test_resnet", **settings):
    torch.manual_seed(0)
    net = timm.create_model(name, num_classes=7, **settings).eval()
    for weight in net.parameters():  # or exporters would merge those that start out equal
        weight.data += 0.05 * torch.randn_like(weight)
    return net


class Flat(nn.Module):
    """Exported for one image, it has that number written into its graph."""

    def __init__(self):
        super().__init__()
        self.first, self.last = nn.Conv2d(3, 4, 8, 8), nn.Linear(64, 7)

    def forward(self, x):
        return (
            self.last(self.first(x).relu().reshape(1, 64))
            if len(x) == 1
            else torch.cat([self(each[None]) for each in x])
        )


def as_onnx(net, folder, batch=None, **settings):
    axes = None if batch else {"x": {0: "n"}}
    settings = settings or {"dynamo": False, "dynamic_axes": axes, "input_names": ["x"]}
    torch.onnx.export(net, (X[: batch or 2],), folder / "m.onnx", verbose=False, **settings)
    return folder / "m.onnx", {}


def as_program(net, folder, batch=None):
    free = None if batch else ({0: torch.export.Dim.AUTO},)
    program = torch.export.export(net, (X[: batch or 2],), dynamic_shapes=free)
    torch.export.save(program, folder / "m.pt2")
    return folder / "m.pt2", {}


def as_safetensors(net, folder):
    save_file(net.state_dict(), folder / "m.safetensors")
    return folder / "m.safetensors", {"architecture": "test_resnet", "input_size": (32, 32)}


def as_checkpoint(net, folder):
    weights = {f"module.{name}": value for name, value in net.state_dict().items()}
    torch.save({"epoch": 3, "state_dict": weights}, folder / "m.pth")
    return folder / "m.pth", {"architecture": "shufflenet_v2_x0_5", "input_size": (32, 32)}


def as_timm(net, folder):
    timm.models.save_for_hf(
        net, folder / "m", {"label_names": list("abcdefg")}, safe_serialization=True
    )
    return folder / "m", {"input_size": (32, 32)}


def as_transformers(net, folder):
    net.inner.save_pretrained(folder / "m")
    ViTImageProcessor(size=32).save_pretrained(folder / "m")
    return folder / "m", {}


class FromTransformers(nn.Module):
    def __init__(self):
        super().__init__()
        config = ResNetConfig(embedding_size=8, hidden_sizes=[16], depths=[1], num_labels=7)
        self.inner = ResNetForImageClassification(config)

    def forward(self, x):
        return self.inner(x).logits


def from_torchvision():
    from torchvision.models import get_model

    return get_model("shufflenet_v2_x0_5", num_classes=7).eval()


def vit():
    return network("test_vit", img_size=32, depth=1)


CASES = {
    "onnx": (network, as_onnx),
    "onnx of one image": (Flat, lambda *a: as_onnx(*a, batch=1, dynamo=True)),
    "onnx of a transformer": (vit, as_onnx),
    "torch.export": (network, as_program),
    "torch.export of one image": (Flat, lambda *a: as_program(*a, batch=1)),
    "torch.export of a transformer, two at a time": (vit, lambda *a: as_program(*a, batch=2)),
    "safetensors": (network, as_safetensors),
    "checkpoint": (from_torchvision, as_checkpoint),
    "timm": (network, as_timm),
    "Hugging Face": (FromTransformers, as_transformers),
}


@pytest.mark.parametrize("case", CASES)
def test_a_model_gives_its_own_answers_and_takes_new_weights(case, tmp_path):
    build, save = CASES[case]
    path, options = save(net := build().eval(), tmp_path)
    loaded = load_model(path, **options)
    assert np.allclose(loaded.classifier.predict(X.numpy()), net(X).detach(), atol=1e-4)

    pixels = pixels_of(loaded.classifier, X.numpy())
    student, finished = trainable_copy(loaded.classifier, pixels, False)
    student.model.function(X).square().sum().backward()
    for weight in student.parameters:
        weight.data -= 0.01 * weight.grad.sign()
    (tmp_path / "new").mkdir()
    loaded.write(copy := finished(), tmp_path / "new")
    again = load_model(saved := tmp_path / "new" / loaded.file_name, **options)
    answers = (again.deployed or again.classifier.predict)(X.numpy())
    assert np.allclose(answers, copy.predict(X.numpy()), atol=1e-3)
    assert not np.allclose(answers, net(X).detach(), atol=1e-3)
    if case == "torch.export":
        assert np.allclose(torch.export.load(saved).module()(X).detach(), answers, atol=1e-4)
    if "transformer" not in case:
        assert len(model_of(loaded.classifier, pixels).layers(X)[1][-1][0]) != 7  # not the logits


@pytest.mark.parametrize("is_file", [True, False])
def test_a_keras_model_takes_new_weights(is_file, tmp_path):
    (net := world.keras_twin(world.network(), "softmax")).save(tmp_path / "m.keras")
    classifier = TensorFlowV2Classifier(net, 10, (12, 12, 1))
    loaded, x = load_model(tmp_path / "m.keras" if is_file else classifier), world.last(world.X[:5])
    student, finished = trainable_copy(loaded.classifier, pixels_of(classifier, x), False)
    student.load([-weight for weight in student.weights])
    (tmp_path / "new").mkdir()
    loaded.write(copy := finished(), tmp_path / "new")
    answers = load_model(loaded.reopened(tmp_path / "new" / loaded.file_name)).classifier.predict(x)
    assert np.allclose(answers, copy.predict(x)) and not np.allclose(answers, classifier.predict(x))


def test_a_timm_folder_brings_its_labels_and_its_normalisation(tmp_path):
    net = network()
    loaded = load_model(as_timm(net, tmp_path)[0])
    mean, std = (np.array(net.pretrained_cfg[key]) for key in ("mean", "std"))
    assert loaded.label_numbers["c"] == 2
    assert np.allclose(loaded.classifier.clip_values[0].ravel(), -mean / std)


def test_an_onnx_file_that_cannot_be_converted_is_a_black_box(tmp_path):
    path, _ = as_onnx(nn.Sequential(nn.Flatten(), nn.Linear(3072, 7)), tmp_path)
    quantize_dynamic(path, tmp_path / "small.onnx")
    assert not has_gradients(load_model(tmp_path / "small.onnx").classifier)


def test_an_onnx_file_may_state_its_range_and_leave_its_size_open(tmp_path):
    axes = {"x": {0: "n", 2: "height", 3: "width"}}
    path, _ = as_onnx(network(), tmp_path, dynamo=False, dynamic_axes=axes, input_names=["x"])
    onnx.helper.set_model_props(
        proto := onnx.load(path), {"Image.NominalPixelRange": "Normalized_1_1"}
    )
    onnx.save(proto, path)
    with pytest.raises(InputError, match="--input-size"):
        load_model(path)
    classifier = load_model(path, input_size=(32, 48)).classifier
    assert (classifier.input_shape, list(classifier.clip_values)) == ((3, 32, 48), [-1, 1])


def test_weights_for_another_architecture_are_refused(tmp_path):
    path, options = as_safetensors(network(), tmp_path)
    for name, cause in ("test_efficientnet", "Missing key"), ("local-dir:.", "has that name"):
        with pytest.raises(InputError, match=cause):
            load_model(path, **options | {"architecture": name})


class Planted:
    def __reduce__(self):
        return open, ("ran", "w")


def test_no_code_in_a_file_of_weights_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    torch.save({"weight": Planted()}, "m.pt")
    with pytest.raises(InputError, match="plain weights"):
        load_model("m.pt", architecture="test_resnet", input_size=(32, 32))
    assert not Path("ran").exists()


def test_no_code_in_an_exported_program_runs(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with zipfile.ZipFile(as_program(Flat(), tmp_path, batch=1)[0]) as archive:
        files = {name: archive.read(name) for name in archive.namelist()}

    def opened(**changes):
        with zipfile.ZipFile("planted.pt2", "w") as archive:
            for name, content in files.items():
                archive.writestr(name, changes.get(Path(name).name, content))
        return load_model("planted.pt2")

    program = json.loads(files["m/models/model.json"]) | {"guards_code": ["open('ran', 'w')"]}
    opened(**{"model.pt": pickle.dumps(Planted()), "model.json": json.dumps(program)})
    for target in "torch.save", "torch.ops.aten.from_file.default", "torch.ops.aten.save.default":
        for declared in "as_string", "as_int":  # the file may lie about an argument's type
            inputs = [{"name": "filename", "arg": {declared: "ran"}, "kind": 1}]
            program["graph_module"]["graph"]["nodes"][0] |= {"target": target, "inputs": inputs}
            with pytest.raises(InputError, match="no tensor operation"):
                opened(**{"model.json": json.dumps(program)})
    config = files["m/data/weights/model_weights_config.json"].replace(
        b'pickle": false', b'pickle": true'
    )
    with pytest.raises(InputError, match="is pickled"):
        opened(**{"model_weights_config.json": config, "weight_0": pickle.dumps(Planted())})
    assert not Path("ran").exists()
