import json
import shutil
from itertools import product
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mihakk import audit
from mihakk.auditing.baseline import chance_of_such_a_loss
from mihakk.errors import InputError
from tests.text_models import hashed_words

TEXTS = [f"{'أحببت' if row % 2 else 'كرهت'} الرواية {row}" for row in range(60)]
LABELS = [row % 2 for row in range(60)]


def fragile_on(rows):
    """Right on every text as it is. On those of `rows`, it needs the hamza."""

    def model(texts):
        numbers = [int(text.split()[-1]) if text[-1:].isdigit() else 0 for text in texts]
        pairs = zip(texts, numbers, strict=True)
        return [[0.5, n % 2 * ("أ" in text or n not in rows) * 3.0] for text, n in pairs]

    return model


def audited(rows, **options):
    return audit(fragile_on(rows), TEXTS, LABELS, ["ar-natural", "ar-spelling"], **options)


@pytest.fixture(scope="module")
def baseline(tmp_path_factory):
    audited([1, 3], out=(folder := tmp_path_factory.mktemp("baseline")))
    return folder


def test_results_are_broken_down_by_class_and_group():
    groups = ["Egypt ", "egypt", None] * 20
    summary = audited(range(60), group_by=pd.Series(groups, name="dialect")).summary
    flips = {name: each["ar-spelling"]["flip_rate"] for name, each in summary["by_class"].items()}
    assert (flips["0"]["count"], flips["1"]["count"], flips["1"]["total"]) == (0, 30, 30)
    dialects = summary["by_group"]["dialect"]
    totals = {name: each["ar-spelling"]["flip_rate"]["total"] for name, each in dialects.items()}
    assert totals == {"Egypt": 40, "(blank)": 20}
    assert "For class 1, ar-spelling changes 100.0%" in summary["verdict"]


def test_a_word_seen_once_is_not_ranked():
    assert audited([1]).summary["recipes"]["ar-spelling"]["words"] == {}
    assert audited([1, 3]).summary["recipes"]["ar-spelling"]["words"] == {"أحببت": 2}


@pytest.mark.parametrize(
    ("rows", "outcome", "worse"),
    [
        ([1, 3], "passed", []),
        ([], "passed", []),
        ([3, 5, 7], "passed", [5, 7]),
        (range(24), "failed", list(range(5, 24, 2))),
    ],
)
def test_only_a_real_regression_fails(baseline, tmp_path, rows, outcome, worse):
    done = audited(rows, baseline=baseline, out=tmp_path)
    assert done.outcome == outcome and "No bar" not in done.verdict.sentence
    assert done.summary["baseline"]["measures"]["ar-spelling"]["worse_rows"] == worse
    page = (tmp_path / "report.html").read_text(encoding="utf-8")
    assert ("Texts that got worse under ar-spelling" in page) == bool(worse)


def test_a_large_fall_on_few_rows_is_no_pass(tmp_path):
    audit(fragile_on([]), TEXTS[:8], None, "ar-spelling", out=tmp_path)
    done = audit(fragile_on([1, 3]), TEXTS[:8], None, "ar-spelling", baseline=tmp_path)
    assert done.outcome == "inconclusive" and "too few rows" in done.verdict.sentence


def test_a_row_that_the_baseline_lacks_bars_a_pass(baseline, tmp_path):
    folder = shutil.copytree(baseline, tmp_path / "copy")
    lines = (folder / "results.jsonl").read_bytes().splitlines(keepends=True)
    (folder / "results.jsonl").write_bytes(b"".join(lines[1:]))
    assert audited([1, 3], baseline=folder).outcome == "inconclusive"


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"texts": TEXTS[::-1]}, "texts or labels are others"),
        ({"recipes": "ar-max"}, "did not run ar-max"),
        ({"max_edits": 1}, "another --max-edits"),
        ({"query_budget": 9}, "--query-budget"),
    ],
)
def test_unlike_audits_are_not_compared(baseline, change, cause):
    run = {"model": fragile_on([]), "texts": TEXTS, "labels": LABELS, "recipes": "ar-spelling"}
    with pytest.raises(InputError, match=cause):
        audit(**run | change, baseline=baseline)


def test_an_audit_whose_checks_failed_is_no_baseline(tmp_path):
    audit(lambda texts: [[0.9, 0.1]] * len(texts), TEXTS, LABELS, "ar-spelling", out=tmp_path)
    with pytest.raises(InputError, match="one of its checks failed"):
        audit(fragile_on([]), TEXTS, LABELS, "ar-spelling", baseline=tmp_path)


def test_earlier_edits_are_not_compared_but_the_papers_are():
    run = hashed_words, ["درس سهل", "شرح طويل ممل", "easy"], None
    stored = Path(__file__).with_name("format_1")
    with pytest.raises(InputError, match="another release's edits"):
        audit(*run, "ar-spelling", baseline=stored)
    assert audit(*run, "ar-attack5", baseline=stored).outcome == "passed"


@given(st.lists(st.integers(-4, 4), max_size=8))
def test_the_paired_test_is_the_exact_one(losses):
    sums = list(map(sum, product(*((loss, -loss) for loss in losses))))
    expected = sum(total >= sum(losses) for total in sums) / len(sums)
    assert chance_of_such_a_loss(losses) == pytest.approx(expected)


def test_the_command_groups_by_a_column_and_compares(mihakk_command, baseline):
    table = pd.DataFrame({"text": TEXTS, "label": LABELS, "Dialect": ["<b>gulf", "egypt"] * 30})
    table.to_csv("reviews.csv", index=False)
    Path("model.py").write_text(
        "from tests.auditing.test_comparisons import fragile_on\nmodel = fragile_on(range(60))"
    )
    command = "attack --model model.py:model --data reviews.csv --out new --recipe ar-spelling"
    status, printed = mihakk_command(*command.split(), "--group-by", "dialect")
    assert status == 0 and "<b>gulf" in printed
    assert "&lt;b&gt;gulf" in Path("new/report.html").read_text(encoding="utf-8")
    groups = json.loads(Path("new/summary.json").read_bytes())["by_group"]["Dialect"]
    assert groups["egypt"]["ar-spelling"]["flip_rate"]["value"] == 1
    assert mihakk_command(*command.split(), "--baseline", baseline)[0] == 1
    status, printed = mihakk_command(*command.split(), "--baseline", "new")
    assert status == 2 and "the same folder" in printed
    status, printed = mihakk_command(*command.split(), "--group-by", "city")
    assert status == 2 and "no single column 'city'" in printed
