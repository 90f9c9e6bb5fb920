import pytest

from mihakk import audit
from mihakk.attack.sample import sample_reviews
from mihakk.errors import InputError
from tests.attack.searching import searched
from tests.text_models import Recording, hashed_words

TEXTS = sample_reviews("train")[0]


def without_rows(lines):
    return {(line["text"], line["recipe"]): {**line, "row": None} for line in lines}


def test_order_and_batching_change_nothing():
    together = audit(hashed_words, TEXTS[:12]).results
    backwards = audit(hashed_words, TEXTS[11::-1], batch_size=3).results
    assert without_rows(together) == without_rows(backwards)


def test_queries_are_pooled_and_asked_once():
    model = Recording(hashed_words)
    searched(model, TEXTS + TEXTS, ["ar-attack1", "ar-attack5", "ar-spelling"])
    assert len(set(model.seen)) == len(model.seen) > 20 * len(model.calls)


def test_one_failing_row_is_recorded_and_the_rest_go_on():
    def model(texts):
        if any("عطل" in text for text in texts):
            raise RuntimeError("refused")
        return hashed_words(texts)

    first, broken, last = audit(model, ["سهل", "عطل هنا", "درس"], recipes="ar-attack1").results
    assert broken["status"] == "error" and "RuntimeError: refused" in broken["reason"]
    assert {first["status"], last["status"]} <= {"flipped", "held"}


def test_a_refused_empty_text_is_asked_once_and_spoils_no_batch():
    model = Recording(lambda texts: hashed_words(texts) if all(texts) else 1 / 0)
    lines = searched(model, TEXTS, ["ar-attack5"])
    assert len(set(model.seen)) == len(model.seen)
    assert {line["status"] for line in lines} == {"flipped", "held"}


def test_an_outage_stops_the_run():
    model = Recording(lambda texts: hashed_words(texts) if len(model.calls) < 3 else 1 / 0)
    with pytest.raises(InputError, match="stopped answering"):
        audit(model, TEXTS)


def test_a_text_past_the_limit_is_refused_without_a_query():
    lines = audit(hashed_words, ["سهل", "درس " * 20_000], recipes="ar-attack5").results
    assert (lines[1]["status"], lines[1]["queries"]) == ("error", 0)
    assert "50,000" in lines[1]["reason"]
