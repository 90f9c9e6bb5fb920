import csv
import io
import json
from zipfile import ZipFile

import datasets
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mihakk.data.texts import TextFile
from mihakk.errors import InputError

ROWS = [("درس سهل, ومفيد", "1"), ('قال "ممل"; ثم سكت', "0"), ("NA", "1"), ("سطر\nوسطر آخر", "0")]


def as_csv(rows, header=("text", "label"), **dialect):
    buffer = io.StringIO()
    csv.writer(buffer, **dialect).writerows([header, *rows] if header else rows)
    return buffer.getvalue()


@pytest.fixture
def read(tmp_path):
    def write_then_read(content, name="data.csv", encoding="utf-8", **options):
        (tmp_path / name).write_bytes(content.encode(encoding))
        return list(TextFile(str(tmp_path / name), **options))

    return write_then_read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "cp1256"])
@pytest.mark.parametrize("separator", ",;\t|")
def test_separators_and_encodings(read, encoding, separator):
    assert read(as_csv(ROWS, delimiter=separator), encoding=encoding) == ROWS


@pytest.mark.parametrize(
    "content",
    [
        as_csv(ROWS, (" TEXT", "Label ")),
        as_csv(ROWS, ("النص", "التصنيف")),
        as_csv(ROWS, ("body", "y")),
        as_csv(ROWS, None),
        "Reviews\n\n" + as_csv(ROWS),
        "Reviews of May,\n,\n" + as_csv(ROWS) + ",\n\n",
        "sep=;\n" + as_csv(ROWS, delimiter=";"),
        as_csv(ROWS, lineterminator="\r", quoting=csv.QUOTE_ALL),
        as_csv([(i, *row, "") for i, row in enumerate(ROWS)], ("", "text", "label", "")),
        as_csv([row[::-1] for row in ROWS], ("label", "text")),
        as_csv([*ROWS[:2], ("text", "label"), *ROWS[2:]]),
    ],
)
def test_layouts_as_people_save_them(read, content):
    assert read(content, "DATA.CSV") == ROWS


@given(st.lists(st.text('سهل ,;"\n', min_size=1).map("درس {}".format), min_size=1, max_size=5))
def test_any_text_survives_csv(tmp_path_factory, texts):
    path = tmp_path_factory.mktemp("csv") / "data.csv"
    rows = [(text, "1") for text in texts]
    path.write_bytes(as_csv(rows).encode())
    assert list(TextFile(str(path))) == rows


@pytest.mark.parametrize("suffix", ["xlsx", "parquet", "jsonl", "json"])
def test_other_formats(tmp_path, suffix):
    table = pd.DataFrame([(text, int(label)) for text, label in ROWS], columns=["text", "label"])
    path = tmp_path / f"data.{suffix}"
    {
        "xlsx": lambda: table.to_excel(path, index=False, startrow=2),
        "parquet": lambda: table.to_parquet(path),
        "jsonl": lambda: table.to_json(path, orient="records", lines=True),
        "json": lambda: table.to_json(path, orient="records", indent=1),
    }[suffix]()
    assert list(TextFile(str(path))) == ROWS


def test_a_workbooks_sheet_of_texts_is_found(tmp_path):
    with pd.ExcelWriter(tmp_path / "a.xlsx") as book:
        pd.DataFrame({"note": ["exported in May"]}).to_excel(book, sheet_name="About")
        pd.DataFrame(ROWS, columns=["text", "label"]).to_excel(book, sheet_name="Reviews")
    assert list(TextFile(str(tmp_path / "a.xlsx"))) == ROWS
    with pytest.raises(InputError, match="About, Reviews"):
        TextFile(str(tmp_path / "a.xlsx"), split="Other")


def test_a_hugging_face_data_set_keeps_its_class_names(tmp_path):
    rows = datasets.Dataset.from_list([{"text": t, "label": int(label)} for t, label in ROWS])
    rows = rows.cast_column("label", datasets.ClassLabel(names=["bad", "good"]))
    datasets.DatasetDict(train=rows.select([0]), test=rows).save_to_disk(tmp_path / "saved")
    (tmp_path / "files").mkdir()
    rows.to_parquet(tmp_path / "files" / "test.parquet")
    for source in ("saved", "files", "files/test.parquet"):
        file = TextFile(str(tmp_path / source))
        assert (list(file), file.label_kind.names) == (ROWS, ["bad", "good"])


def test_plain_text_is_a_text_a_line(read):
    assert read('سهل, "جدا\n\nNA\r\n', "a.txt") == [('سهل, "جدا', None), ("NA", None)]


def test_one_column(read):
    assert read('text\nدرس سهل\n"ممل, جدا"\n') == [("درس سهل", None), ("ممل, جدا", None)]


def test_stray_quotes_in_a_published_tsv_swallow_no_row(read):
    rows = [('"قال لي', "POS"), ("درس سهل", "NEG"), ('ثم سكت"', "POS")]
    assert read("".join(f"{text}\t{label}\n" for text, label in rows), "a.tsv") == rows


@pytest.mark.parametrize("header", ["rating\treview_id\tuser_id\tbook_id\treview\n", ""])
def test_brad(read, header):
    content = header + '5\t11\t7\t3\tدرس "سهل\n1\t12\t7\t3\tشرح ممل\n'
    assert read(content, "brad.tsv") == [('درس "سهل', "5"), ("شرح ممل", "1")]


def test_hard(read):
    header = "no\tHotel name\trating\tuser type\troom type\tnights\treview\r\n"
    content = header + "2\tفندق النهر\t4\tمسافر منفرد\tغرفة مزدوجة\tأقمت ليلة\tنظيف وهادئ\r\n"
    assert read(content, "hard.txt", "utf-16") == [("نظيف وهادئ", "4")]


@pytest.mark.parametrize(
    ("name", "count", "labels"),
    [
        ("labr_test.csv", 2336, {"0", "1"}),
        ("labr_train.csv", 9169, {"0", "1"}),
        ("astd.tsv", 10006, {"POS", "NEG", "NEUTRAL", "OBJ"}),
        ("arsarcasm_test.csv", 2110, {"positive", "negative", "neutral"}),
        ("arsarcasm_train.csv", 8437, {"positive", "negative", "neutral"}),
    ],
)
def test_real_files(shared, name, count, labels):
    rows = list(TextFile(str(shared / "data" / "arabic" / name)))
    assert (len(rows), {label for _, label in rows}) == (count, labels)


def test_columns_by_name_or_number(read):
    content = "title,summary,a,b\nدرس أول,شرح سهل,1,0\n"
    assert read(content, text_column="SUMMARY", label_column="4") == [("شرح سهل", "0")]
    assert read(content, text_column="title", label_column="none") == [("درس أول", None)]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("a.csv", "title,summary\nدرس أول,شرح سهل\n", "(?s)--text-column.*title.*summary"),
        ("a.csv", "text,label,rating\nسهل,1,5\n", "(?s)--label-column.*label.*rating"),
        ("a.csv", "text,label\nسهل,1\nممل,0\nسهل, جدا,1\n", "row 3.*3 cells"),
        ("a.csv", 'text,label\nسهل,1\n"ممل,0\nسهل,1\n', "line 3.*quote"),
        ("a.csv", "text,label\n", "no rows"),
        ("a.csv", "", "no rows"),
        ("a.jsonl", json.dumps({"text": "سهل"}) + "\n{broken\n", "line 2"),
        ("a.xlsx", "not a workbook", "as a workbook"),
        ("a.parquet", "not Parquet", "as Parquet"),
        ("a.xls", "", "CSV or xlsx"),
    ],
)
def test_bad_files_name_their_cause(read, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(content, name)


TABLE = pd.DataFrame({"text": ["كتاب جميل جدا", "قصة مملة", "أسلوب رائع"], "label": [1, 0, 1]})
JSON_LAYOUTS = {
    **{o: TABLE.to_json(orient=o) for o in ("columns", "index", "split", "values", "table")},
    "indented": TABLE.to_json(orient="records", indent=2),
    "wrapped": json.dumps({"version": 1, "data": TABLE.to_dict("records")}, indent=1),
    "lists": json.dumps(TABLE.to_dict("list")),
}


@pytest.mark.parametrize("layout", JSON_LAYOUTS)
@pytest.mark.parametrize("name", ["a.json", "a.jsonl"])
def test_json_in_every_usual_layout(layout, name, tmp_path):
    (tmp_path / name).write_text(JSON_LAYOUTS[layout])
    expected = list(zip(TABLE.text, ["1", "0", "1"], strict=True))
    assert list(TextFile(str(tmp_path / name))) == expected


def test_a_large_json_document_on_one_line(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(["كلام " * 1000] * 700))
    assert len(list(TextFile(str(tmp_path / "a.json")))) == 700


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"text": ["قصة", "مملة"], "label": 0}\n' * 2, "must hold text"),
        ('{"train": [{"text": "قصة"}], "test": [{"text": "قصة"}]}', "several tables: train, test"),
    ],
)
def test_json_that_is_not_one_table_of_texts(content, cause, tmp_path):
    (tmp_path / "a.json").write_text(content, encoding="utf-8")
    with pytest.raises(InputError, match=cause):
        list(TextFile(str(tmp_path / "a.json")))


@pytest.mark.parametrize("rows", [3, 3000])
def test_a_workbook_damaged_part_way_names_itself(rows, tmp_path):
    TABLE.sample(rows, replace=True).to_excel(tmp_path / "whole.xlsx", index=False)
    with ZipFile(tmp_path / "whole.xlsx") as whole, ZipFile(tmp_path / "cut.xlsx", "w") as cut:
        for name in whole.namelist():
            cut.writestr(name, whole.read(name)[: -200 if "sheet1" in name else None])
    with pytest.raises(InputError, match=r"Cannot read .*cut\.xlsx"):
        list(TextFile(str(tmp_path / "cut.xlsx")))


@pytest.mark.parametrize(("above", "below"), [(",-\n", "المجموع:,\n"), ("", "```")])
def test_a_tables_furniture_is_no_text(above, below, tmp_path):
    content = f"text,label\n{above}total,0\nقصة مملة,1\n{below}"
    (tmp_path / "a.csv").write_text(content, encoding="utf-8")
    assert list(TextFile(str(tmp_path / "a.csv"))) == [("total", "0"), ("قصة مملة", "1")]
