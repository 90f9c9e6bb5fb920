"""A finger on the next key of the standard Arabic keyboard."""

from mihakk.arabic.edit import Edit
from mihakk.arabic.negation import touches_a_negation
from mihakk.arabic.slips import LONGEST_WORD
from mihakk.arabic.words import Word

# Each row starts half a key further along than the one above. A dot is the key for لا.
_ROWS = "ضصثقفغعهخحجد", "شسيبلاتنمكط", "ئءؤر.ىةوزظ"
_KEYS = {key: (row, at + row / 2) for row, keys in enumerate(_ROWS) for at, key in enumerate(keys)}
_NEIGHBOURS = {
    key: [
        other
        for other, (y, x) in _KEYS.items()
        if other not in (key, ".") and abs(y - row) <= 1 and abs(x - at) <= 1
    ]
    for key, (row, at) in _KEYS.items()
}


def adjacent_keys(word: Word) -> list[Edit]:
    return sorted(
        edit
        for letter in (word.letters if len(word.text) <= LONGEST_WORD else ())
        for other in _NEIGHBOURS.get(letter.plain, ())
        for edit in letter.swap(other, "adjacent-key")
        if not touches_a_negation(word, edit)
    )
