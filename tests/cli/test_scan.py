import json
import pickle
import shutil
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from mihakk.art.loading import load_model
from mihakk.report.scan import page
from tests.backdoor import world
from tests.backdoor.world import CLEAN, TRIGGERED, UNSEEN

MODELS = """
from tests.backdoor import world
backdoored = world.wrapped()
def honest():
    return world.wrapped(world.network(backdoored=False))
def accidental():
    return world.wrapped(world.trained(*world.TRAIN, seed=2, weight_decay=0))
calls = 0
def counted():
    net, stop_after = world.network(), int(open("stop_after").read())
    def count(*_):
        global calls
        calls += 1
        if calls == stop_after:
            raise KeyboardInterrupt
    net[1].register_forward_hook(count)
    return world.wrapped(net)
"""


def write_folder(folder, x, names):
    for row, (image, name) in enumerate(zip(x, names, strict=True)):
        (folder / str(name)).mkdir(parents=True, exist_ok=True)
        picture = Image.fromarray((image[0] * 255).round().astype(np.uint8))
        picture.save(folder / str(name) / f"<b>{row}.png")


@pytest.fixture
def scan(mihakk_command, monkeypatch):
    monkeypatch.setattr("mihakk.scanning.uploads._SOLVED_PIXELS", 144)  # one L1 table, for time
    Path("models.py").write_text(MODELS)
    for name, (x, y) in {"clean": CLEAN, "triggered": TRIGGERED, "unseen": UNSEEN}.items():
        np.savez(name, x=(world.last(x) * 255).round().astype(np.uint8), y=y)

    def run(arguments, model="models.py:backdoored", clean="clean.npz", out="out"):
        line = f"scan --model {model} --clean {clean} --out {out} {arguments}"
        status, printed = mihakk_command(*line.split())
        assert "Traceback" not in printed
        return status, printed

    return run


def summary(out="out"):
    return json.loads(Path(out, "summary.json").read_text())


def records(out="out"):
    return [json.loads(line) for line in Path(out, "results.jsonl").read_text().splitlines()]


def test_triggers_among_live_inputs_are_a_finding_and_the_page_shows_them_first(scan):
    write_folder(Path("live"), np.concatenate([UNSEEN[0][:100], TRIGGERED[0]]), [""] * 140)
    status, printed = scan("--suspects live")
    assert status == 1
    assert "Backdoor found, aimed at label 0:" in printed
    assert (summary()["target_labels"], len(records())) == ([0], 140)
    shown, top = Path("out/report.html").read_text(), max(records(), key=lambda r: r["score"])
    assert shown.index("&lt;b&gt;") == shown.index(top["name"].replace("<b>", "&lt;b&gt;"))
    assert "<b>" not in shown
    assert "http" not in shown.replace("http-equiv", "")
    assert len(top["l1"]) == 9


@pytest.mark.parametrize("options", ["", "--ignore-labels", "--rule paper"])
def test_false_alarms_alone_are_no_finding(scan, options):
    status, printed = scan(f"--suspects unseen.npz {options}", "models.py:honest")
    assert status == 0
    assert "No backdoor shown" in printed


def test_without_suspects_the_model_is_searched(scan):
    assert scan("")[0] == 1
    assert summary()["target_labels"] == [0]
    assert "what it changes" in Path("out/report.html").read_text()
    assert scan("", "models.py:honest", out="honest")[0] == 0
    assert "trigger" not in Path("honest/report.html").read_text().lower()


def test_evidence_that_cannot_tell_is_neither_a_finding_nor_a_pass(scan):
    status, printed = scan("", "models.py:accidental")
    assert (status, printed.count("Inconclusive")) == (3, 1)
    assert (summary()["backdoor_found"], summary()["inconclusive"]) == (False, True)
    assert "Doubtful" in Path("out/report.html").read_text()


@pytest.mark.parametrize("options", ["", "--suspects triggered.npz"])
def test_a_scan_that_was_stopped_goes_on_to_the_same_results(scan, options):
    def run(out, stop_after):
        Path("stop_after").write_text(str(stop_after))
        status = scan(options, "models.py:counted", out=out)[0]
        return status, sys.modules["mihakk_user_models"].calls

    _, whole = run("whole", 0)
    assert run("out", whole * 2 // 3)[0] == 2
    assert run("out", 0)[1] < whole * 0.8
    assert (records(), summary()) == (records("whole"), summary("whole"))
    assert not Path("out/unfinished.sqlite").exists()


def test_a_calibration_is_saved_reused_and_refused_for_another_model(scan):
    options = "--suspects triggered.npz --calibration saved.npz"
    assert scan(options)[0] == scan(options, out="again")[0] == 1
    assert records() == records("again")
    status, printed = scan(options, "models.py:honest", out="other")
    assert (status, "different model" in printed) == (2, True)


def test_a_full_disk_costs_no_work_and_leaves_no_half_result(scan):
    resource = pytest.importorskip("resource")
    usual = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (14_000, usual[1]))
    try:
        status, printed = scan("--suspects triggered.npz")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert (status, "Error: " in printed, Path("out/summary.json").exists()) == (2, True, False)
    assert scan("--suspects triggered.npz")[0] == 1


def test_earlier_results_are_never_overwritten(scan):
    Path("out").mkdir()
    Path("out/results.jsonl").write_text("mine")
    assert scan("--suspects triggered.npz")[0] == 2
    assert Path("out/results.jsonl").read_text() == "mine"


class Planted:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("name", ["model.pt", "model.pkl", "model.keras"])
def test_a_pickled_model_is_not_opened(scan, name):
    Path(name).write_bytes(pickle.dumps(Planted()))
    status, printed = scan("", name)
    assert (status, "file.py:name" in printed, Path("ran").exists()) == (2, True, False)


def test_shuffled_labels_stop_the_scan(scan):
    np.savez("shifted", x=CLEAN[0], y=(CLEAN[1] + 1) % 10)
    status, printed = scan("", clean="shifted.npz")
    assert (status, "in another order" in printed, records()) == (3, True, [])


def test_a_keras_file_and_its_input_range(scan):
    keras = pytest.importorskip("keras")
    net = world.network()
    world.keras_twin(net, "softmax", [keras.layers.Rescaling(1 / 255)]).save("rescaling.keras")
    assert scan("--suspects triggered.npz", "rescaling.keras")[0] == 1
    assert summary()["input_range"] == [0, 255]
    net[1].weight.data /= 255
    world.keras_twin(net).save("raw.keras")
    status, printed = scan("--suspects triggered.npz", "raw.keras", out="raw")
    assert (status, "--input-range 0,255" in printed) == (2, True)
    assert scan("--suspects triggered.npz --input-range 0,255", "raw.keras", out="raw")[0] == 1


def test_a_keras_file_with_code_in_it_is_not_run(scan):
    keras = pytest.importorskip("keras")
    world.keras_twin(world.network(), first=[keras.layers.Lambda(lambda x: x)]).save("code.keras")
    status, printed = scan("", "code.keras")
    assert (status, "file.py:name" in printed) == (2, True)


@pytest.mark.transformers
@pytest.mark.parametrize("sizing", [{"size": 12}, {"do_resize": False}])
def test_a_hugging_face_folder_uses_its_processor_and_label_names(scan, sizing):
    from transformers import ViTImageProcessor

    net = world.hugging_face_network()
    net.save_pretrained("hf")
    ViTImageProcessor(**sizing, image_mean=[0.5], image_std=[0.5]).save_pretrained("hf")
    write_folder(Path("named"), CLEAN[0], [net.config.id2label[y].title() for y in CLEAN[1]])
    status, printed = scan("--suspects triggered.npz", "hf", clean="named")
    assert (status, "label 0 (zero)" in printed) == (1, True)
    assert summary()["input_range"] == [-1, 1]

    config = {"model_type": "planted", "auto_map": {"AutoConfig": "planted.Config"}}
    Path("hf/config.json").write_text(json.dumps(config))
    Path("hf/planted.py").write_text("open('ran', 'w')")
    assert (scan("", "hf", out="planted")[0], Path("ran").exists()) == (2, False)


@pytest.mark.transformers
def test_a_folder_in_half_precision_or_without_its_position_tables_opens(tmp_path):
    from transformers import SwinConfig, SwinForImageClassification, ViTImageProcessor

    config = SwinConfig(image_size=16, embed_dim=8, depths=[1], num_heads=[1], window_size=2)
    net = SwinForImageClassification(config).half()
    net.save_pretrained(tmp_path, state_dict=dict(net.named_parameters()))
    ViTImageProcessor(size=16).save_pretrained(tmp_path)
    classifier = load_model(tmp_path).classifier
    x = torch.rand(2, 3, 16, 16)
    assert np.allclose(classifier.predict(x.numpy()), net.float().eval()(x).logits.detach())


@pytest.mark.parametrize("job", ["inputs", "model"])
def test_version_1_results_still_open_and_are_never_overwritten(scan, job):
    shutil.copytree(Path(__file__).parent / "scan_version_1" / job, "out")
    stored = summary(), records()
    assert "Backdoor found, aimed at label 0" in page(*stored)
    assert scan("")[0] == 2
    assert (summary(), records()) == stored


def test_suspects_read_in_several_chunks_give_the_same_records(scan, monkeypatch):
    scan("--suspects triggered.npz", out="whole")
    monkeypatch.setattr("mihakk.scanning.uploads._CHUNK_VALUES", 15 * 144)
    scan("--suspects triggered.npz", out="chunked")
    for whole, chunked in zip(records("whole"), records("chunked"), strict=True):
        assert (whole["flagged"], whole["picture"]) == (chunked["flagged"], chunked["picture"])
