"""What every page shares: escaping, the base template and embedded pictures."""

import base64
import io
from typing import TYPE_CHECKING, Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mihakk.errors import one_line
from mihakk.runs.rates import percent
from mihakk.runs.verdict import Verdict

if TYPE_CHECKING:  # a scan draws no plot, and need not wait for the import
    from matplotlib.figure import Figure

_templates = Environment(
    loader=PackageLoader("mihakk.report"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.filters.update(percent=percent, one_line=lambda value: one_line(str(value)))


def render(template: str, **context: Any) -> str:
    return _templates.get_template(template).render(**context)


def job_page(template: str, summary: dict[str, Any]) -> str:
    return render(template, verdict=Verdict.from_json(summary), summary=summary)


def data_uri(content: bytes, media_type: str = "image/png") -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode('ascii')}"


def figure_uri(figure: Figure) -> str:
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=144, bbox_inches="tight")
    return data_uri(picture.getvalue())
