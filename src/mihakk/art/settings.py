"""What every kind of ART classifier takes, for building one like another."""

from typing import Any

_NAMES = ("channels_first", "clip_values", "preprocessing")
_DEFENCES = ("preprocessing_defences", "postprocessing_defences")


def shared_settings(classifier: Any) -> dict[str, Any]:
    return {name: getattr(classifier, name) for name in _NAMES + _DEFENCES}
