import numpy as np
import pytest
from safetensors.torch import load_file

import mihakk
from mihakk.backdoor.unlearning_plan import Plan
from mihakk.errors import InputError
from tests.backdoor import world

CLEAN = tuple(np.concatenate(parts) for parts in zip(world.CLEAN, world.UNSEEN, strict=True))


def test_from_a_scan_of_the_model_the_real_trigger_stops_working(tmp_path):
    mihakk.scan(world.wrapped(), CLEAN, labels=[0], out=tmp_path / "scan")
    done = mihakk.unlearn(world.wrapped(), CLEAN, tmp_path / "scan", out=tmp_path / "out")
    (net := world.network()).load_state_dict(load_file(tmp_path / "out/model.safetensors"))
    answers = world.wrapped(net).predict(world.TRIGGERED[0]).argmax(1)
    assert done.outcome == "passed" and (answers == world.TARGET).mean() <= 0.05
    with pytest.raises(InputError, match="a scan of another model"):
        mihakk.unlearn(world.wrapped(net), CLEAN, tmp_path / "scan", out=tmp_path / "other")


def test_a_backdoor_that_is_still_there_fails(tmp_path, monkeypatch):
    monkeypatch.setattr(Plan, "train", lambda *_: None)
    world.save_pictures(tmp_path / "flagged", *world.TRIGGERED)
    (tmp_path / "flagged/other.heic").write_bytes(b"not read")
    done = mihakk.unlearn(world.wrapped(), CLEAN, tmp_path / "flagged", out=tmp_path / "out")
    assert [gap.kind for gap in done.verdict.coverage["flagged images"].not_judged] == ["missed"]
    assert len({file.stat().st_mode for file in tmp_path.glob("out/*.[js]*")}) == 1
    assert done.outcome == done.summary["scan"]["outcome"] == "failed"
    assert done.summary["after"]["attack_success"]["value"] == 1


def test_a_model_with_nothing_to_unlearn_gets_no_copy_and_no_pass(tmp_path):
    done = mihakk.unlearn(world.wrapped(world.network(False)), world.CLEAN, out=tmp_path)
    assert done.outcome == "inconclusive" and not list(tmp_path.glob("model.*"))
    assert "no trigger to unlearn" in done.verdict.sentence


def test_poison_that_the_model_does_not_obey_is_not_its_backdoor(tmp_path):
    np.savez(tmp_path / "train", *world.poisoned()[:2])
    mihakk.filter_poison(tmp_path / "train.npz", world.wrapped(), out=tmp_path / "filter")
    honest = world.wrapped(world.network(False))
    with pytest.raises(InputError, match="not its backdoor"):
        mihakk.unlearn(honest, CLEAN, tmp_path / "filter", out=tmp_path / "out")


def test_the_source_is_never_overwritten(tmp_path):
    (tmp_path / "model.onnx").write_bytes(b"the vendor's")
    with pytest.raises(InputError, match="another --out"):
        mihakk.unlearn(tmp_path / "model.onnx", CLEAN, out=tmp_path)
    assert (tmp_path / "model.onnx").read_bytes() == b"the vendor's"
