"""How progress bars behave."""

import sys
from typing import Any


def bar_settings(shown: bool) -> dict[str, Any]:
    """For tqdm. A log file gets a line now and then, and the rate is the whole run's."""
    return {"disable": not shown, "smoothing": 0, "mininterval": 0.2 if sys.stderr.isatty() else 15}
