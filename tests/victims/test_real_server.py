"""`make test-language-model`: a real model, locally and behind `transformers serve`."""

import os
import socket
import subprocess
import sys
import time

import pytest

from mihakk import audit
from mihakk.attack.sample import sample_reviews

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
TEXTS = [*sample_reviews("test")[0][:1], "A wonderful, lovely book. كتاب ممتاز"]
ASKED = {
    "prompt": "Review: {text}\nIs it positive or negative? Answer with one word.",
    "classes": ["negative", "positive"],
    "recipes": "ar-spelling",
    "query_budget": 6,
}

pytestmark = pytest.mark.skipif("MIHAKK_REAL_SERVER" not in os.environ, reason="it takes minutes")


def test_locally():
    done = audit(MODEL, TEXTS, **ASKED)
    assert [check.holds for check in done.verdict.checks[:2]] == [True, True]
    assert done.results[1]["prediction"] == 1 and done.results[1]["queries"] > 1


def test_behind_transformers_serve(tmp_path):
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "transformers.cli.transformers", "serve", "--dtype", "float32"]
    with subprocess.Popen([*command, "--host", "127.0.0.1", "--port", str(port)]) as server:
        try:
            while server.poll() is None and not is_listening(port):
                time.sleep(0.5)
            done = audit(
                f"http://127.0.0.1:{port}", TEXTS, endpoint_model=MODEL, out=tmp_path, **ASKED
            )
        finally:
            server.terminate()
    assert done.verdict.checks[1].holds and all(r["status"] != "error" for r in done.results)
    assert done.results[1]["prediction"] == 1 and done.results[1]["queries"] > 1


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
