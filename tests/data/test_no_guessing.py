"""Files that invite a wrong guess: each is read rightly, or the error names the cause."""

import csv
import random
import re
from pathlib import Path

import datasets
import pytest

from mihakk.data.texts import TextFile
from mihakk.errors import InputError

FILES = Path(__file__).parent / "files"
ROWS = [
    ("الخدمة ممتازة والطعام لذيذ", "pos"),
    ("الغرفة ضيقة والسعر مرتفع", "neg"),
    ("التوصيل سريع جدا", "pos"),
    ("الموظف لم يرد علينا", "neg"),
]
BODY = "".join(f"{text},{label}\n" for text, label in ROWS)
NUMBERED = BODY.replace("pos", "1").replace("neg", "0")


@pytest.fixture
def saved(tmp_path):
    def save(content, name="a.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return save


def read(path, **options):
    file = TextFile(str(path), **options)
    rows = list(file)
    assert file.total == len(rows) + file.passed_over.total()
    return rows, file.passed_over


def cut(content, separator=","):
    return [tuple(line.split(separator)) for line in content.splitlines()]


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("semicolon.txt", ROWS),
        ("fasttext.txt", ROWS),
        ("iso8859_6.csv", cut((FILES / "iso8859_6.csv").read_text("iso8859-6"))[1:]),
        ("headerless_word.csv", cut((FILES / "headerless_word.csv").read_text("utf-8"))),
        (
            "headerless_comment.tsv",
            cut((FILES / "headerless_comment.tsv").read_text("utf-8"), "\t"),
        ),
        *[
            (name, [("الغرفة ضيقة\nوالسعر مرتفع", "neg"), ("الخدمة ممتازة\nوالطعام لذيذ", "pos")])
            for name in ("folders", "folders1256")
        ],
    ],
)
def test_files_that_are_read(name, expected):
    assert read(FILES / name) == (expected, {})


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("one_bad_byte.csv", r"\\xd8.*line 42"),
        ("stray_quotes.csv", "line 2, a quote mark.*line 9"),
        ("many_intents.csv", "--label-column.*text.*intent"),
        ("weka.arff", r"\.arff is not a supported format"),
    ],
)
def test_files_that_are_refused(name, cause):
    with pytest.raises(InputError, match=cause):
        read(FILES / name)


def test_many_classes_are_read_once_named():
    rows, _ = read(FILES / "many_intents.csv", label_column="intent")
    assert (len(rows), len({label for _, label in rows})) == (600, 300)


@pytest.mark.parametrize(
    "first", ["wow 😍,pos", "wow,pos", "wow 😍,other", "التعليق,neg", "text,neg"]
)
def test_an_odd_first_row_is_data(saved, first):
    content = f"{first}\n{BODY}"
    assert read(saved(content)) == (cut(content), {})


@pytest.mark.parametrize("first", ["رائع,n/a", "رائع جدا,#DIV/0!", "رائع,"])
def test_a_first_row_with_a_bad_label_is_no_header(saved, first):
    content = f"{first}\n{NUMBERED}"
    with pytest.raises(InputError, match="Cannot tell"):
        read(saved(content))
    assert read(saved(content), text_column="1") == (cut(content), {})


@pytest.mark.parametrize("first", ["body,y", "التعليق,neutral", "رائع جدا,comment", "wow,comment"])
def test_an_unsure_first_row_is_settled_by_a_name_or_a_number(saved, first):
    path = saved(f"{first}\n{BODY}")
    with pytest.raises(InputError, match=r"Cannot tell.*--text-column"):
        read(path)
    assert read(path, text_column=first.split(",")[0])[0] == ROWS
    assert read(path, text_column="1")[0] == cut(first) + ROWS


@pytest.mark.parametrize("content", [f"رائع\n{BODY}", "قصة مملة\nدرس سهل\nالتعليق\nشرح طويل\n"])
def test_texts_are_not_dropped_as_titles(saved, content):
    with pytest.raises(InputError, match="Cannot tell"):
        read(saved(content))
    assert len(read(saved(content), text_column="1")[0]) == content.count("\n")


@pytest.mark.parametrize(
    "content",
    [
        "0,1\n" + NUMBERED,
        ",0,1\n" + "".join(f"{i},{r}\n" for i, r in enumerate(NUMBERED.splitlines())),
    ],
)
def test_the_header_that_pandas_makes_up(saved, content):
    assert read(saved(content)) == (cut(NUMBERED), {})


@pytest.mark.parametrize(
    ("last", "is_total"),
    [("المجموع,1", False), ("المجموع,3", False), ("Total,2", True), ("المجموع,4", True)],
)
def test_a_last_row_is_totals_only_if_it_adds_up_and_is_no_class(saved, last, is_total):
    expected = (cut(NUMBERED), {"a row of totals": 1}) if is_total else (cut(NUMBERED + last), {})
    assert read(saved(f"text,label\n{NUMBERED}{last}")) == expected


def test_all_that_is_passed_over_is_counted(saved):
    content = f"Reviews\n\ntext,label\n--,--\n{BODY},\n\ufefftext,label\n{BODY}Total,\n\n"
    assert read(saved(content)) == (
        ROWS * 2,
        {
            "a title above the header": 1,
            "empty": 3,
            "a line of dashes or backticks": 1,
            "a repeat of the header": 1,
            "a row of totals": 1,
        },
    )


@pytest.mark.parametrize("column", ["intent_id", "notes", "y"])
def test_no_labels_is_never_assumed_beside_an_unused_column(saved, column):
    rows = "".join(f"طلب رقم {i},{'' if column == 'notes' else i}\n" for i in range(20))
    with pytest.raises(InputError, match=f"--label-column none.*{column}"):
        read(saved(f"text,{column}\n{rows}"))


def test_row_numbers_are_no_labels(saved):
    assert read(saved(",text\n0,قصة مملة\n1,درس سهل\n"))[0] == [
        ("قصة مملة", None),
        ("درس سهل", None),
    ]


@pytest.mark.parametrize(
    "content",
    [
        'text,label\n"قصة مملة,0\nدرس سهل",1\n',
        'id;label;text\n1;سلبي;"قصة مملة\n2;إيجابي;درس سهل\n\n3;سلبي;شرح طويل"\n',
        'text,label\n"قصة, مملة,سلبي\nدرس سهل",إيجابي\nشرح طويل,سلبي\nشرح واضح,إيجابي\n',
    ],
)
def test_stray_quotes_that_pair_up(saved, content):
    with pytest.raises(InputError, match="line 2, a quote mark"):
        read(saved(content))


def test_a_text_of_two_lines_with_commas_is_no_stray_quote(saved):
    text = "السعر 1,5\nوهو مرتفع"
    assert read(saved(f'text,label\n{BODY * 2}"{text}",neg\n'))[0] == [*ROWS * 2, (text, "neg")]


@pytest.mark.parametrize(
    "lines", [["سهل, ومفيد", "طويل جدا, وممل", "رائع, شكرا لكم"], ["درس سهل, وشرح مفيد"] * 9]
)
def test_commas_in_plain_text_stay_there(saved, lines):
    assert read(saved("\n".join(lines), "a.txt"))[0] == [(line, None) for line in lines]


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("a.train", "__label__{1} {0}"),
        ("a.tsv", "__label__{1}\t{0}"),
        ("a.txt", "{0} __label__{1}"),
        ("a.txt", "{0},{1}"),
        ("a.dat", "{1}|{0}"),
        ("a.txt", '{{"text": "{0}", "label": "{1}"}}'),
    ],
)
def test_labels_leave_the_text_whatever_the_suffix(saved, name, line):
    assert read(saved("\n".join(line.format(*row) for row in ROWS), name)) == (ROWS, {})


def test_several_fasttext_labels_are_refused(saved):
    with pytest.raises(InputError, match="several labels"):
        read(saved("__label__a __label__b قصة مملة\n", "a.txt"))


@pytest.mark.parametrize("rows", [1, 3000])
@pytest.mark.parametrize("encodings", [("utf-8", "cp1256"), ("cp1256", "utf-8")])
def test_two_encodings_in_one_file(saved, encodings, rows):
    content = (BODY * rows).encode(encodings[0]) + BODY.encode(encodings[1])
    with pytest.raises(InputError, match=f"ine {4 * rows + 1 if rows > 1 else '[15]'} "):
        read(saved(content))


@pytest.mark.parametrize("encoding", ["cp1256", "iso8859-6", "cp720", "damaged"])
def test_short_real_files_are_read_as_written_or_refused(shared, saved, encoding):
    """The least confidence that we accept must lie between the first two and the last two."""
    with (shared / "data/arabic/arsarcasm_test.csv").open(encoding="utf-8") as file:
        words = [re.findall("[ء-غف-ي]+", row["tweet"]) for row in csv.DictReader(file)]
    phrases = [" ".join(found[:4]) for found in words if len(found) > 3]
    choose, refused = random.Random(0), 0
    for _ in range(200):
        lines = choose.sample(phrases, 3)
        content = bytearray("\n".join(lines).encode(encoding.replace("damaged", "utf-8")))
        if encoding == "damaged":
            content.insert(choose.randrange(len(content)), 0xD8)
        try:
            assert read(saved(content, "a.txt"))[0] == [(line, None) for line in lines]
        except InputError:
            refused += 1
    assert refused == 200 if encoding in ("cp720", "damaged") else refused <= 2


def test_a_folder_accounts_for_every_file(saved, tmp_path):
    for name in ("set/test/neg/1.txt", "set/test/neg/old/2", "set/train/neg/1.txt", "pos/1.TXT"):
        saved(" NA\n", name)
    for name in ("README.md", "neg/.DS_Store", "neg/blank.txt"):
        saved("", f"set/test/{name}")
    (tmp_path / "set/test/pos").symlink_to(tmp_path / "pos")
    assert read(tmp_path / "set") == (
        [(" NA", "neg"), ("", "neg"), (" NA", "neg"), (" NA", "pos")],
        {"hidden files, or a README": 2},
    )
    saved("", "set/test/neg/3.docx")
    with pytest.raises(InputError, match=r"3\.docx"):
        read(tmp_path / "set")


def test_a_data_set_gives_its_stored_columns(tmp_path):
    rows = datasets.Dataset.from_list([{"text": t, "label": int(y)} for t, y in cut(NUMBERED)])
    rows.set_format("torch", columns=["label"])
    rows.save_to_disk(tmp_path / "saved")
    assert read(tmp_path / "saved") == (cut(NUMBERED), {})


def test_a_data_set_of_csv_files_keeps_its_texts(saved, tmp_path):
    saved(f"NA,pos\n{BODY}", "one/test.csv")
    assert read(tmp_path / "one")[0] == [("NA", "pos"), *ROWS]
    for shard in "ab":
        saved(f"text,label\nNA,pos\n{BODY}", f"two/test/{shard}.csv")
    assert read(tmp_path / "two")[0] == [("NA", "pos"), *ROWS] * 2


def test_a_users_text_cannot_forge_a_line_of_an_error(saved):
    with pytest.raises(InputError) as raised:
        read(saved('text,"a\nPASSED\x1b[2J",b\u202e\nقصة مملة,1,0\n'))
    assert str(raised.value).isprintable()
