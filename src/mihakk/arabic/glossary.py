"""Each kind of edit, for a reader who may know no Arabic."""

from typing import NamedTuple


class Explained(NamedTuple):
    meaning: str
    before: str
    after: str


KINDS = {
    kind: Explained(meaning, *example.split(">"))
    for kind, meaning, example in [
        ("hamza", "The hamza sign on an alif is left out, added or moved", "أنصح>انصح"),
        ("hamza-seat", "A hamza sits on the wrong letter, or is left out", "مسؤول>مسئول"),
        ("ta-marbuta", "The feminine ending and one that sounds like it", "رواية>روايه"),
        ("alif-maqsura", "A final long vowel is spelt with the wrong letter", "معنى>معني"),
        ("final-alif", "A final alif, often silent, is left out or put in", "كتبوا>كتبو"),
        ("detached-waw", 'A space follows "and", which belongs on its word', "وجميل>و جميل"),
        ("by-ear", "The word is spelt as it sounds", "لكن>لاكن"),
        ("agreement", "A verb has the other gender's prefix", "يكون>تكون"),
        ("sound-alike", "A consonant that sounds the same in a dialect", "كثير>كتير"),
        ("emphatic", "A heavy consonant for its light partner, or the reverse", "صوت>سوت"),
        ("added-alif", "The paper's extra alif at the end", "الفلم>الفلما"),
        ("look-alike", "A letter that differs only in its dots", "جميل>حميل"),
        ("diacritic", "A vowel mark is added or taken off", "سهل>سَهل"),
        ("tatweel", "The line between two letters is stretched", "سهل>سـهل"),
        ("doubled-letter", "A letter is typed twice", "سهل>سههل"),
        ("dropped-letter", "A letter is left out", "ممتع>ممع"),
        ("extra-letter", "A letter is put in", "كتابه>كتابهم"),
        ("wrong-letter", "Another letter is written", "المعلمين>المعلمون"),
        ("adjacent-key", "The next key of the keyboard is hit", "جميل>جكيل"),
        ("split-word", "A space falls inside a word", "جميل>جم يل"),
        ("joined-words", "The space between two words is left out", "يا رب>يارب"),
        ("corrected", "A word that was misspelt is spelt right", "الى>إلى"),
    ]
}
