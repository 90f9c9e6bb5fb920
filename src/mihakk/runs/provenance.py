"""What a verdict was about: the model, the data, the settings, the day and the software."""

import platform
from collections.abc import Iterable, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from hashlib import sha256
from importlib.metadata import PackageNotFoundError, version
from typing import Any, TypedDict

_PACKAGES = (
    *("mihakk", "textattack", "adversarial-robustness-toolbox", "camel-tools"),
    *("torch", "transformers", "scikit-learn", "tensorflow", "keras"),
)


class Source(TypedDict):
    """`digest` is None for a model whose weights cannot be read."""

    name: str
    digest: str | None


class Provenance(TypedDict):
    """`data` goes by each set's part in the job, such as "suspects"."""

    model: Source
    data: dict[str, Source]
    settings: dict[str, Any]
    date: str
    versions: dict[str, str]


def provenance(
    model: Source, data: Mapping[str, Source], settings: Mapping[str, Any]
) -> Provenance:
    versions = {"python": platform.python_version()}
    for package in _PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    date = datetime.now(UTC).date().isoformat()
    return Provenance(
        model=model, data=dict(data), settings=dict(settings), date=date, versions=versions
    )


def digest_of(parts: Iterable[Any]) -> str:
    """SHA-256 of strings, bytes and contiguous arrays."""
    digest = sha256()
    for part in parts:
        view = memoryview(part.encode(errors="surrogatepass") if isinstance(part, str) else part)
        digest.update(view.nbytes.to_bytes(8))
        digest.update(view)
    return digest.hexdigest()
