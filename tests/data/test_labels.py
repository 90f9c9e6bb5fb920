import pytest

from mihakk.data.labels import match_labels, parse_label_map, plain_label
from mihakk.data.texts import LabelKind
from mihakk.errors import InputError

NAMED, UNNAMED = ["Positive", "Negative"], ["LABEL_0", "LABEL_1"]


def match(labels, classes, label_map="", **kind):
    plain = [plain_label(label) for label in labels]
    matches = match_labels(plain, classes, parse_label_map(label_map), LabelKind(**kind))
    return [matches[label] for label in plain]


@pytest.mark.parametrize(
    ("labels", "classes", "options", "expected"),
    [
        (["negative", " POSITIVE"], NAMED, {}, [1, 0]),
        (["1.0", "٠", 1, "1E+00"], NAMED, {}, [1, 0, 1, 1]),
        ([1, -1], ["-1", "1"], {}, [1, 0]),
        (["neg", "obj"], NAMED, {"label_map": "NEG=negative, obj=skip"}, [1, None]),
        ([0, 1], NAMED, {"label_map": "0=1,1=0"}, [1, 0]),
        ([0, 1], NAMED, {"names": ["negative", "positive"]}, [1, 0]),
        ([0, 1], UNNAMED, {"names": ["bad", "good"]}, [0, 1]),
        ([1, 5], UNNAMED, {"are_ratings": True, "label_map": "1=0,5=1"}, [0, 1]),
    ],
)
def test_labels_that_match(labels, classes, options, expected):
    assert match(labels, classes, **options) == expected


@pytest.mark.parametrize(
    ("labels", "classes", "options"),
    [
        (["neg", "pos"], NAMED, {}),
        (["negative"], UNNAMED, {}),
        ([1, 2], UNNAMED, {}),
        ([0, 1], ["-1", "1"], {}),
        ([1], ["0", "1"], {"are_ratings": True}),
        ([0, 1], NAMED, {"names": ["neg", "pos"]}),
    ],
)
def test_labels_are_never_guessed(labels, classes, options):
    with pytest.raises(InputError, match="--label-map"):
        match(labels, classes, **options)


def test_a_bad_label_map_says_why():
    with pytest.raises(InputError, match="neg=0,pos=1"):
        parse_label_map("neg:0")
    with pytest.raises(InputError, match=r"'2'.*0 \(Positive\)"):
        match(["neg"], NAMED, "neg=2")
