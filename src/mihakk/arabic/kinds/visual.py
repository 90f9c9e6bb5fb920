"""Letters that share a skeleton and differ only in their dots."""

from mihakk.arabic.rules import Slip, Swap, confusions

SETS, RANK = ["visual"], 2
SLIPS: list[Slip] = [
    *confusions("look-alike", "بتث جحخ دذ رز سش صض طظ عغ فق"),
    # Nun and ya take ba's skeleton only when joined to the next letter.
    Swap("look-alike", r"[بتثني](?=[^ء])", "بتثني"),
    Swap("look-alike", r"(?<=.)[ةه]$", "ةه"),
    Swap("look-alike", r"(?<=.)[ىي]$", "ىي"),
]
