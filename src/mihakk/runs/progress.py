"""How a job shows its progress."""

import sys
from typing import Any


def bar_settings(shown: bool) -> dict[str, Any]:
    """For tqdm. A log file gets a line now and then, and the rate is the whole run's."""
    return {"disable": not shown, "smoothing": 0, "mininterval": 0.2 if sys.stderr.isatty() else 15}


def announce(seconds: float) -> None:
    print(f"This should take {duration(seconds)}.", file=sys.stderr, flush=True)


def duration(seconds: float) -> str:
    if seconds < 90:
        return "a minute or less" if seconds < 60 else "about a minute"
    minutes = seconds / 60
    return f"about {minutes:.0f} minutes" if minutes < 120 else f"about {minutes / 60:.0f} hours"
