import gc
import os
import sys
import tempfile
from pathlib import Path

import pytest
from hypothesis import settings

from mihakk.cli import main

gc.set_threshold(50_000)  # the frameworks make millions of objects and little garbage
os.environ["HF_HUB_OFFLINE"] = "0" if "MIHAKK_REAL_SERVER" in os.environ else "1"
os.environ.setdefault("USE_TORCH", "1")

# TextAttack tries to download NLTK's data at import, unless its cache says that it has done so.
_textattack_cache = tempfile.TemporaryDirectory()
os.environ["TA_CACHE_DIR"] = _textattack_cache.name
Path(_textattack_cache.name, "post_install_check_3").touch()

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("quick")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "tiny_bert" in item.fixturenames:
            item.add_marker("transformers")


@pytest.fixture(scope="session")
def shared():
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not folder.is_dir():
        pytest.skip("the real data sets in ../shared are absent")
    return folder


@pytest.fixture(scope="session")
def tiny_bert(tmp_path_factory):
    """The folder of a real, very small BERT, trained on the built-in sample."""
    from tests.text_models import save_tiny_bert

    return save_tiny_bert(tmp_path_factory.mktemp("tiny-bert"))


@pytest.fixture
def mihakk_command(tmp_path, monkeypatch, capsys):
    """Runs our command in an empty folder, and returns its exit status and all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["mihakk", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit:
            main()
        return exit.value.code, "".join(capsys.readouterr())

    return run


@pytest.fixture(autouse=True)
def no_waiting_for_models_that_fail(monkeypatch):
    monkeypatch.setattr("mihakk.victims.retries.WAITS", (0,) * 5)
