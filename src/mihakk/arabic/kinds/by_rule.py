"""Every misspelling that sounds like the word, whether or not anyone writes it."""

from mihakk.arabic.orthography import spelling_slips

SLIPS, RANK = [spelling_slips], 1
