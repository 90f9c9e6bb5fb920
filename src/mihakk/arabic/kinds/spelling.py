"""The slips that writers are known to make."""

from mihakk.arabic.orthography import real_slips

SLIPS, SETS, RANK = [real_slips], ["spelling"], 0
