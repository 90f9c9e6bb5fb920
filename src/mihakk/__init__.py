"""Arabic spelling attacks for TextAttack, and backdoor detection for ART."""

# Every Python process imports this file at start, so even `typing` is too heavy for it.
TYPE_CHECKING = False
if TYPE_CHECKING:
    from mihakk.auditing.api import audit as audit
    from mihakk.hardening.api import harden as harden


def __getattr__(name: str) -> object:
    if name == "audit":
        from mihakk.auditing.api import audit

        return audit
    if name == "harden":
        from mihakk.hardening.api import harden

        return harden
    raise AttributeError(f"module 'mihakk' has no attribute {name!r}")
