import pytest

from mihakk.data.labels import match_labels, parse_label_map, real_names
from mihakk.data.texts import LabelKind
from mihakk.errors import InputError

NAMED, UNNAMED = ["Positive", "Negative"], ["LABEL_0", "LABEL_1"]


def match(labels, classes, label_map="", **kind):
    written = [str(label) for label in labels]
    matches = match_labels(written, classes, parse_label_map(label_map), LabelKind(**kind))
    return [matches[label] for label in written]


@pytest.mark.parametrize(
    ("labels", "classes", "options", "expected"),
    [
        (["negative", " POSITIVE"], NAMED, {}, [1, 0]),
        (["1.0", "٠", 1, "1E+00"], NAMED, {}, [1, 0, 1, 1]),
        (["neg", "pos"], ["__label__pos", "__label__neg"], {}, [1, 0]),
        ([1, -1], ["-1", "1"], {}, [1, 0]),
        (["neg", "obj"], NAMED, {"label_map": "NEG=negative, obj=skip"}, [1, None]),
        ([0, 1], NAMED, {"label_map": "0=1,1=0"}, [1, 0]),
        ([0, 1], NAMED, {"names": ["negative", "positive"]}, [1, 0]),
        ([0, 1], UNNAMED, {"names": ["bad", "good"]}, [0, 1]),
        ([1, 5], UNNAMED, {"are_ratings": True, "label_map": "1=0,5=1"}, [0, 1]),
        (["a", "A", " A", "b"], ["A", "a", "B"], {}, [1, 0, 0, 2]),
        (["a", "A"], ["A", "a"], {"label_map": "A=skip"}, [1, None]),
        (["x", "y"], ["A", "a"], {"label_map": "x=a,y=A"}, [1, 0]),
        (["a", "A"], NAMED, {"label_map": "A=positive,a=negative"}, [1, 0]),
        ([0, 1], ["A", "a"], {"names": ["a", "A"]}, [1, 0]),
    ],
)
def test_labels_that_match(labels, classes, options, expected):
    assert match(labels, classes, **options) == expected


@pytest.mark.parametrize(
    ("labels", "classes", "options"),
    [
        (["neg", "pos"], NAMED, {}),
        (["negative"], UNNAMED, {}),
        (["Ab"], ["AB", "ab"], {}),
        ([1, 2], UNNAMED, {}),
        ([0, 1], ["-1", "1"], {}),
        ([1], ["0", "1"], {"are_ratings": True}),
        ([0, 1], NAMED, {"names": ["neg", "pos"]}),
    ],
)
def test_labels_are_never_guessed(labels, classes, options):
    with pytest.raises(InputError, match="--label-map"):
        match(labels, classes, **options)


def test_names_that_differ_only_in_case_stay_apart():
    assert real_names(["A", "a", "B"]) == ["A", "a", "b"]


def test_a_bad_label_map_says_why():
    with pytest.raises(InputError, match="neg=0,pos=1"):
        parse_label_map("neg:0")
    with pytest.raises(InputError, match=r"'2'.*0 \(Positive\)"):
        match(["neg"], NAMED, "neg=2")
