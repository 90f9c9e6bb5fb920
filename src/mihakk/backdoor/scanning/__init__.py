"""Search a model for a backdoor with no suspect at hand: is any label abnormally easy to force?"""

import numpy as np
from torch import Tensor

from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import Model
from mihakk.backdoor.pixels import ImageArray
from mihakk.backdoor.sanity import checked_answers
from mihakk.backdoor.scanning.blocks import BLOCKS
from mihakk.backdoor.scanning.clean import FEWEST_IMAGES, Clean
from mihakk.backdoor.scanning.contest import contest
from mihakk.backdoor.scanning.patches import PATCHES
from mihakk.backdoor.scanning.pictures import PICTURES
from mihakk.backdoor.scanning.result import ScanResult
from mihakk.backdoor.scanning.stripes import STRIPES
from mihakk.backdoor.scanning.warps import WARPS
from mihakk.errors import InputError

KINDS = {kind.name: kind for kind in (PATCHES, BLOCKS, PICTURES, STRIPES, WARPS)}
MOST_CLASSES_PAIRED = 10
MOST_SOURCES = 50


def scan(model: Model, images: ImageArray, y: Tensor, labels: list[int] | None) -> ScanResult:
    rows = shuffled(len(y))
    rows = rows[checked_answers(model, images, y)[rows] == y[rows]]
    counts = y[rows].bincount(minlength=model.classes)
    if len(rows) - counts.max() < 2 * FEWEST_IMAGES:
        raise InputError(
            f"The model gets only {len(rows)} of the clean images right, too few to search it "
            "with. Give a few hundred, of every class."
        )
    searched = list(range(model.classes)) if labels is None else labels
    # A label is only cheap beside others, so some are solved just for comparison.
    spare = [label for label in shuffled(model.classes).tolist() if label not in searched]
    targets = searched + spare[: max(0, MOST_CLASSES_PAIRED - len(searched))]
    clean = Clean(model, images, rows, y[rows])
    found = [trigger for kind in KINDS.values() for trigger in contest(clean, kind, targets)]
    sizes = np.full(model.classes, np.nan)
    sizes[targets] = [trigger.size for trigger in found if trigger.kind == PATCHES.name]

    paired = model.classes > 2 and (labels is not None or model.classes <= MOST_CLASSES_PAIRED)
    sources = clean.sources(MOST_SOURCES * paired)
    for (source,) in model.batches(sources, "Searching each source", model.batch_size):
        others = [target for target in targets if target != source]
        found += contest(clean, PATCHES, others, int(source))
    candidates = sorted(
        (t for t in found if t.target in searched or t.suspect or t.doubtful),
        key=lambda t: (not t.suspect, not t.doubtful, -t.score / KINDS[t.kind].doubt),
    )
    covered = [0, 1] if model.classes == 2 else sorted(sources.flatten().tolist())
    return ScanResult(candidates, sizes, searched, covered)
