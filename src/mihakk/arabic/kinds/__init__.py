"""Each module here has `SLIPS`, and names the `SETS` that they join besides `max`.

Where two modules make the same misspelling, the one with the lower `RANK` names its kind.
"""
