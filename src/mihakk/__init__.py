"""Arabic spelling attacks for TextAttack, and backdoor detection for ART."""

# Every Python process imports this file at start, so even `typing` is too heavy for it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from mihakk.auditing.api import audit as audit
    from mihakk.filtering.api import filter_poison as filter_poison
    from mihakk.hardening.api import harden as harden
    from mihakk.scanning.api import scan as scan
    from mihakk.unlearning.api import unlearn as unlearn

_JOBS = {
    "audit": "auditing",
    "harden": "hardening",
    "scan": "scanning",
    "filter_poison": "filtering",
    "unlearn": "unlearning",
}


def __getattr__(name: str) -> object:
    if name not in _JOBS:
        raise AttributeError(f"module 'mihakk' has no attribute {name!r}")
    return getattr(__import__(f"mihakk.{_JOBS[name]}.api", fromlist=[name]), name)
