import json
import runpy
import sys
from pathlib import Path

import pandas as pd
import pytest
from openpyxl import load_workbook

from mihakk import audit
from mihakk.attack.csf import PaperSearch
from mihakk.attack.recipes import Recipe
from mihakk.attack.sample import sample_reviews
from tests.text_models import stubborn

RECIPES = Path(__file__).resolve().parents[2] / "recipes"


@pytest.fixture
def script(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MIHAKK_CACHE", str(tmp_path / "cache"))

    def run(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
        runpy.run_path(str(RECIPES / name), run_name="__main__")

    return run


def test_the_smoke_profile_makes_every_table(script):
    script("arabic_auditory.py", "--profile", "smoke", "--out", "out")
    report = json.loads(Path("out/results.json").read_text())
    assert list(report["tables"])[:5] == [f"Table {number}" for number in range(9, 14)]
    rows = {name: row for table in report["tables"].values() for name, row in table.items()}
    assert rows["ar-max"]["accuracy"]["value"] < rows["no attack"]["accuracy"]["value"]
    assert "*74.08%*" in Path("out/results.md").read_text(encoding="utf-8")
    assert "transfer" in report and Path("out/figure4.png").exists()


def test_the_paper_profile_reads_brads_layout_and_caches_its_model(script, tiny_bert):
    rows = zip(*sample_reviews("train"), strict=True)
    lines = [f"{1 + 3 * label + i % 2}\t{i}\t7\t9\t{text}" for i, (text, label) in enumerate(rows)]
    header = "rating\treview_id\tuser_id\tbook_id\treview"
    Path("brad.tsv").write_text("\n".join([header, *lines[:70], "3\t1\t1\t1\tعادي"]), "utf-8")
    options = ["--profile", "paper", "--data", "brad.tsv", "--victim", tiny_bert, "--table-9-only"]
    for _ in range(2):
        script("arabic_auditory.py", *options)
    report = json.loads(Path(f"out/arabic-paper-{tiny_bert.name}/results.json").read_text())
    assert (report["texts"], list(report["tables"])) == (14, ["Table 9"])
    assert len(list(Path("cache").iterdir())) == 1


def test_the_cpu_profile_takes_labr_by_its_hub_name(script, tiny_bert):
    texts, labels = sample_reviews("train")
    stars = [3 * label + row % 2 for row, label in enumerate(labels)]
    Path("mohamedadaly/labr").mkdir(parents=True)  # `datasets` looks for a folder first
    for split, rows in (("train", slice(60)), ("test", slice(60, 70))):
        table = pd.DataFrame({"text": [*texts[rows], "عادي"], "label": [*stars[rows], 2]})
        table.to_parquet(f"mohamedadaly/labr/{split}.parquet")
    script("arabic_auditory.py", "--victim", tiny_bert, "--table-9-only", "--out", "out")
    lines = pd.read_json("out/audit/results.jsonl", lines=True)
    assert set(zip(lines.text, lines.label, strict=True)) == set(
        zip(texts[60:70], labels[60:70], strict=True)
    )


def test_without_data_it_says_what_to_fetch(script):
    with pytest.raises(SystemExit, match=r"labr_train\.csv"):
        script("arabic_auditory.py")


def test_reader_sheets_are_dealt_and_scored(script, capsys):
    texts = [f"=1+{i} درس" for i in range(4)]
    recipes = ["ar-attack1", Recipe("one look-alike letter", "visual", PaperSearch(1))]
    audit(stubborn, texts, recipes=recipes, out="audit")
    script("reader_study.py", "deal", "--audit", "audit", "--readers", 2, "--reviews", 4)
    for path in Path("out/readers").glob("*.xlsx"):
        book = load_workbook(path)
        reviews = book.active["B"][1:]
        assert sorted(cell.value[:4] for cell in reviews) == [text[:4] for text in texts]
        assert {cell.data_type for cell in reviews} == {"s"}
        for cell in reviews:
            cell.offset(column=1).value = "Yes" if set(cell.value) & set("ضص") else "لا"
        book.save(path)
    script("reader_study.py", "score")
    printed = capsys.readouterr().out
    assert "auditory: noticed in 100.0%" in printed and "visual: noticed in 0.0%" in printed
