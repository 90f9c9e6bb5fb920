"""The options that the image commands share."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

PATH = click.Path(path_type=Path)
MODEL_HELP = (
    "A Hugging Face or timm folder or name; a .keras, .onnx or .pt2 file; weights, with "
    "--architecture; or file.py:name for an ART classifier."
)


def _numbers(context: Any, option: Any, text: str | None) -> list[float] | None:
    try:
        return None if text is None else [float(part) for part in text.split(",")]
    except ValueError:
        raise click.BadParameter(f"give numbers, as {option.metavar}.") from None


def _size(context: Any, option: Any, text: str | None) -> list[int] | None:
    if text is not None and not re.fullmatch(r"\d{1,5}([,xX]\d{1,5})?", text):
        raise click.BadParameter("give a side, or a height and a width, such as 224 or 32x48.")
    return None if text is None else list(map(int, re.findall(r"\d+", text)))


def _label_map(context: Any, option: Any, text: str | None) -> dict[str, str] | None:
    if text is None:
        return None
    from mihakk.data.labels import parse_label_map

    return parse_label_map(text)


def label_numbers(context: Any, option: Any, text: str | None) -> list[int] | None:
    if text is None:
        return None
    if not re.fullmatch(r"(\s*\d{1,6}(-\d{1,6})?\s*,)+", f"{text},"):
        raise click.BadParameter("give class numbers, such as 0,3 or 0-42.")
    spans = [part.split("-") for part in text.split(",")]
    return [label for ends in spans for label in range(int(ends[0]), int(ends[-1]) + 1)]


_MODEL_OPTIONS = [
    click.option(
        "--architecture", metavar="NAME", help="timm's or torchvision's, for a file of weights."
    ),
    click.option(
        "--input-size",
        metavar="HxW",
        callback=_size,
        help="The size of image that the model takes, where its file does not say.",
    ),
    click.option(
        "--input-range",
        metavar="LO,HI",
        callback=_numbers,
        help="Black and white, as the model takes them.",
    ),
    click.option(
        "--mean", metavar="R,G,B", callback=_numbers, help="Taken from pixels in 0-1, with --std."
    ),
    click.option(
        "--std", metavar="R,G,B", callback=_numbers, help="What they are then divided by."
    ),
    click.option(
        "--label-map",
        metavar="MAP",
        callback=_label_map,
        help="The model's class for each label, such as cats=0,dogs=1.",
    ),
]


def model_options(command: Callable[..., Any]) -> Callable[..., Any]:
    for option in reversed(_MODEL_OPTIONS):
        command = option(command)
    return command
