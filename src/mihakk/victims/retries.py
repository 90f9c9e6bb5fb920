"""A user's function may call a service, which fails now and then."""

import time
from collections.abc import Callable
from typing import Any

WAITS = (0.1, 0.2, 0.4, 0.8, 1.6)
# A text that always fails would be waited for each time, so a vain wait ends waiting for a while.
_IMPATIENT_SECONDS = 60


class Retried:
    def __init__(self, function: Callable[[list[Any]], Any]) -> None:
        self._function, self._patient_from = function, 0.0

    def __call__(self, texts: list[Any]) -> Any:
        is_patient = time.monotonic() >= self._patient_from
        for wait in WAITS if any(texts) else ():  # many models refuse the empty text
            try:
                return self._function(list(texts))
            except MemoryError:
                raise
            except Exception:
                time.sleep(wait * is_patient)
        try:
            return self._function(list(texts))
        except Exception:
            if is_patient:
                self._patient_from = time.monotonic() + _IMPATIENT_SECONDS
            raise
