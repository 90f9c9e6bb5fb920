"""Any file gives an error, or every row as it was written, with counts that add up."""

import csv
import io
import json
import random
from collections import Counter

import pandas as pd
import pytest
from hypothesis import HealthCheck, event, given, settings
from hypothesis import strategies as st

from mihakk.data.texts import TextFile
from mihakk.errors import InputError

PHRASES = [
    "الخدمة ممتازة والطعام لذيذ",
    "الغرفة ضيقة والسعر مرتفع",
    "التوصيل سريع جدا",
    "الموظف لم يرد علينا",
    "قصة مملة وطويلة",
    "أحببت هذه الرواية",
    'قال "ممل" ثم سكت',
    "درس سهل, ومفيد",
    "سطر أول\nوسطر آخر",
]
HOSTILE = [
    *("NA", "null", "007", "  يبدأ بمسافة", "ينتهي بمسافة ", "wow 😍", "wow", "😍👍🏽", "٥/٥ 10"),
    *("التعليق", "comment", "المجموع", "total", '"يبدأ باقتباس', 'ينتهي باقتباس"', "أ;ب|ج,د"),
    *("كتاب\tجيد\r\n\r\nلكن  النهاية ضعيفة", "أول, ثان\nثالث, رابع", "\u200fكتاب\u200c سيئ\u200e"),
    *("ﻛﺘﺎﺏ ﺟﻤﻴﻞ", "هَذَا كِتَابٌ", "<b>كتاب</b> & ممل", "+1 كتاب", "#كتاب_ممتاز", "سطر\u2028آخر"),
]
LABELS = [("0", "1"), ("pos", "neg", "neutral"), ("question", "comment"), ("إيجابي", "سلبي")]
HEADERS = [("text", "label"), ("النص", "التصنيف"), ("Review", "y"), None]
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1256", "iso8859-6"]
SUFFIXES = ["csv", "csv", "tsv", "txt", "xlsx", "json", "jsonl", "parquet"]


def write(path, rows, header, choose, titles=0, empty_at=()):
    """Saves `rows` in a way that `choose` picks, and returns what a reader should pass over."""
    if path.suffix in (".json", ".jsonl", ".parquet"):
        records = [{"text": text, "label": label} for text, label in rows]
        if path.suffix == ".parquet":
            pd.DataFrame(records).to_parquet(path)
        else:
            parts = [records] if path.suffix == ".json" else records
            save(path, "\n".join(json.dumps(p, ensure_ascii=False) for p in parts), choose)
        return Counter()
    step = choose([1, -1])
    table = [row[::step] for row in rows]
    for at in empty_at:
        table.insert(min(at, len(table) - 1), ("", ""))
    titles *= bool(header)
    if header:
        table = [*[("تقرير الشهر", ""), ("Exported in May", "")][:titles], header[::step], *table]
    if path.suffix == ".xlsx":
        pd.DataFrame(table).to_excel(path, index=False, header=False)
    else:
        buffer = io.StringIO()
        csv.writer(
            buffer,
            delimiter="\t" if path.suffix == ".tsv" else choose(",;\t|"),
            quoting=choose([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
            lineterminator=choose(["\r\n", "\n"]),
        ).writerows(table)
        save(path, buffer.getvalue(), choose)
    return Counter({"a title above the header": titles, "empty": len(empty_at)})


def save(path, content, choose):
    able = [name for name in ENCODINGS if content.encode(name, "ignore").decode(name) == content]
    path.write_bytes(content.encode(choose(able)))


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.data())
def test_a_file_is_read_whole_or_refused(tmp_path, data):
    def choose(options):
        return data.draw(st.sampled_from(options))

    path = tmp_path / f"data.{choose(SUFFIXES)}"
    labels = st.sampled_from(choose(LABELS))
    tidy = st.lists(st.tuples(st.sampled_from(PHRASES), labels), min_size=2, max_size=6)
    odd = st.lists(st.tuples(st.sampled_from(HOSTILE), labels), max_size=1)
    rows = [row for part in (odd, tidy, odd, tidy, odd) for row in data.draw(part)]
    if path.suffix == ".xlsx":  # XML has one kind of line end
        rows = [(text.replace("\r", ""), label) for text, label in rows]
    empty_at = data.draw(st.lists(st.integers(0, 12), max_size=2))
    passed_over = write(path, rows, choose(HEADERS), choose, choose([0, 1, 2]), empty_at)
    try:
        file = TextFile(str(path))
        found = list(file)
    except InputError:
        event("refused")
        return
    assert (found, file.passed_over) == (rows, passed_over)
    assert file.total == len(rows) + passed_over.total()


@pytest.mark.parametrize("suffix", sorted(set(SUFFIXES)))
def test_tidy_files_are_not_refused(tmp_path, suffix):
    choose = random.Random(0).choice
    for _ in range(40):
        labels, path = choose(LABELS), tmp_path / f"data.{suffix}"
        rows = [(choose(PHRASES), labels[row % len(labels)]) for row in range(choose([6, 20]))]
        write(path, rows, choose(HEADERS), choose, titles=choose([0, 1]))
        assert list(TextFile(str(path))) == rows
