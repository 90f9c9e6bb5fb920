"""The detector, as an ART poison-filtering defence."""

import contextlib
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np
from art.defences.detector.poison import GroundTruthEvaluator, PoisonFilteringDefence

from mihakk.art.bridge import model_of, pixels_of, require_classifier, require_gradients
from mihakk.backdoor import calibration_file
from mihakk.backdoor.calibration import INPUTS, MISTAKES, Calibration
from mihakk.backdoor.findings import Findings, calibrated_findings, paper_findings
from mihakk.backdoor.hosts import shuffled
from mihakk.backdoor.model import with_autograd
from mihakk.backdoor.pixels import ImageArray, Pixels, checked_labels
from mihakk.backdoor.poison import find_poison
from mihakk.backdoor.removal import repaired
from mihakk.errors import InputError
from mihakk.runs.provenance import digest_of

_CHECKED_ROWS = 2000  # of a training set, on which the model must beat chance


class GroundTruthLabelDetector(PoisonFilteringDefence):
    """Tells backdoor triggers from honest mistakes, and finds poisoned training rows.

    :param x_train: Training images for `detect_poison`. They and their labels are not trusted.
    :param clean: `(x, y)` that you trust and that the model was not trained on, for `inspect`.
    :param false_alarm_rate: The share of honest mistakes that `inspect(x, y_true)` flags, and of
        clean inputs that `inspect(x)` flags.
    :param rule: `"calibrated"`, or `"paper"` for the published anomaly index over 2.
    :param calibration: A file from `save_calibration`, in place of `clean`.
    :param verbose: Show progress bars.
    """

    defence_params = ["classifier", "x_train", "y_train", "false_alarm_rate", "rule", "verbose"]  # noqa: RUF012

    def __init__(
        self,
        classifier: Any,
        x_train: np.ndarray | None = None,
        y_train: np.ndarray | None = None,
        *,
        clean: tuple[np.ndarray, np.ndarray] | None = None,
        false_alarm_rate: float = 0.05,
        rule: str = "calibrated",
        calibration: str | Path | None = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(classifier, x_train, y_train)
        self.false_alarm_rate, self.rule, self.verbose = false_alarm_rate, rule, verbose
        self._check_params()
        if clean is not None and not (isinstance(clean, tuple | list) and len(clean) == 2):
            raise InputError("Give clean as a pair: clean=(x_clean, y_clean).")
        if clean is not None and calibration is not None:
            raise InputError("Give clean data or a saved calibration, not both.")
        self._clean = clean
        self._stored = None if calibration is None else calibration_file.read(Path(calibration))
        self._calibrated: tuple[Calibration, Pixels] | None = None
        self._filtered: tuple[Any, Calibration, np.ndarray] | None = None
        if clean is not None or calibration is not None:
            self._calibration()  # so that bad data fails here, where it was given

    @with_autograd
    def inspect(self, x: np.ndarray, y_true: np.ndarray | None = None) -> Findings:
        """Judge each image alone. With `y_true`, only mistakes can be flagged."""
        calibration, images = self._prepared(x)
        classes = self.classifier.nb_classes
        labels = None if y_true is None else checked_labels(y_true, len(images), classes, "y_true")
        if self.rule == "paper":
            model = model_of(self.classifier, images.pixels, self.verbose)
            return paper_findings(model, images, labels)
        calibration = calibration or self._calibration()[0]
        return calibrated_findings(calibration, images, labels, self.false_alarm_rate)

    @with_autograd
    def repair(self, x: np.ndarray) -> np.ndarray:
        """A copy of `x` with the trigger painted out of each image that `inspect(x)` flags."""
        require_gradients(self.classifier)
        calibration, pixels = self._calibration()
        return repaired(calibration, pixels.checked(x), self.false_alarm_rate)

    @with_autograd
    def detect_poison(self, **kwargs: Any) -> tuple[dict[str, Any], list[int]]:
        """A report, and for each training row 1 if it is clean and 0 if it is poison."""
        self.set_params(**kwargs)
        if self.x_train is None or self.y_train is None:
            raise InputError("detect_poison needs x_train and y_train, given to the detector.")
        if self.rule == "paper":
            raise InputError("The paper's rule needs true labels, so it cannot filter poison.")
        require_gradients(self.classifier)
        start, images = self._prepared(self.x_train, "x_train")
        labels = checked_labels(self.y_train, len(images), self.classifier.nb_classes, "y_train")
        if start is None:
            model = model_of(self.classifier, images.pixels, self.verbose)
            rows = shuffled(len(labels))[:_CHECKED_ROWS]
            start = Calibration.start(
                model, ImageArray(images.array[rows.numpy()], images.pixels), labels[rows]
            )
        searched = find_poison(start.model, images, labels)
        if searched.unlearned:
            raise InputError(
                f"Inconclusive: {searched.unlearned} Train it on all of x_train and y_train, and "
                "filter again."
            )
        found = searched.poison
        is_clean = np.ones(len(images), int)
        for poison in found:
            is_clean[poison.rows.numpy()] = 0
        self._filtered = self._filter_inputs(), start, is_clean
        triggers = [{"label": p.label, "kind": p.kind, "rows": p.rows.tolist()} for p in found]
        report = {"rows": len(images), "poisoned": int((1 - is_clean).sum()), "triggers": triggers}
        return report | {"labels_too_small": searched.too_small}, is_clean.tolist()

    @with_autograd
    def evaluate_defence(self, is_clean: np.ndarray, **kwargs: Any) -> str:
        """ART's JSON confusion matrix, by label, of `detect_poison` against the truth."""
        truth = np.asarray(is_clean).reshape(-1)
        if self.x_train is not None and len(truth) != len(self.x_train):
            raise InputError(f"is_clean has {len(truth)} entries for {len(self.x_train)} rows.")
        if not np.isin(truth, (0, 1)).all():
            raise InputError("is_clean must hold 1 for a clean row and 0 for poison.")
        self.set_params(**kwargs)
        last = self._filtered
        is_current = last and last[0] == self._filter_inputs() and last[1].still_fits()
        assigned = last[2] if last and is_current else np.array(self.detect_poison()[1])
        labels = checked_labels(self.y_train, len(truth), self.classifier.nb_classes).numpy()
        by_class = [labels == label for label in range(self.classifier.nb_classes)]
        return GroundTruthEvaluator().analyze_correctness(
            [assigned[rows] for rows in by_class], [truth[rows] for rows in by_class]
        )[1]

    @with_autograd
    def calibrate(self, labelled: bool = True) -> int:
        """Calibrate now rather than at the first `inspect`. Returns the number of references."""
        kind = MISTAKES if labelled else INPUTS
        return len(self._calibration()[0].reference(kind, self.false_alarm_rate))

    @with_autograd
    def save_calibration(self, path: str | Path) -> None:
        """Calibrate for both kinds of `inspect`, and save. The file holds some clean images."""
        self.calibrate(labelled=False)
        with contextlib.suppress(InputError):  # too few mistakes only stops labelled inspection
            self.calibrate(labelled=True)
        calibration_file.save(Path(path), *self._calibration())

    def _filter_inputs(self) -> tuple[Any, ...]:
        """Callers change their arrays in place, so these are known by their content."""
        arrays = (np.ascontiguousarray(array) for array in (self.x_train, self.y_train))
        return self.classifier, self.rule, digest_of(arrays)

    def _prepared(self, x: Any, name: str = "x") -> tuple[Calibration | None, ImageArray]:
        if self._clean is None and self._stored is None:
            return None, pixels_of(self.classifier, x).checked(x, name)
        calibration, pixels = self._calibration()
        return calibration, pixels.checked(x, name)

    @with_autograd
    def _calibration(self) -> tuple[Calibration, Pixels]:
        """Checked on every use, since a classifier can be retrained or replaced under us."""
        if self._calibrated is not None and self._calibrated[0].still_fits():
            return self._calibrated
        if self._stored is not None:
            pixels = calibration_file.stored_pixels(self._stored)
            if tuple(self.classifier.input_shape) != pixels.input_shape:
                raise InputError("This calibration is for a different model, of another shape.")
            model = model_of(self.classifier, pixels, self.verbose)
            self._calibrated = calibration_file.restore(self._stored, model), pixels
        elif self._clean is not None:
            x, y = self._clean
            pixels = pixels_of(self.classifier, x)
            # A copy, since calibration is lazy and callers stamp triggers on arrays in place.
            images = ImageArray(pixels.checked(x, "the clean images").array.copy(), pixels)
            labels = checked_labels(y, len(images), self.classifier.nb_classes, "the clean set")
            model = model_of(self.classifier, pixels, self.verbose)
            self._calibrated = Calibration.start(model, images, labels), pixels
        else:
            raise InputError(
                "The detector needs trusted data to calibrate on: give clean=(x, y), with a few "
                'hundred images, or calibration="file.npz". rule="paper" needs neither.'
            )
        return self._calibrated

    def set_params(self, **kwargs: Any) -> None:
        super().set_params(**kwargs)
        if kwargs.keys() & {"classifier", "verbose"}:
            self._calibrated = None

    def _check_params(self) -> None:
        (require_gradients if self.rule == "paper" else require_classifier)(self.classifier)
        if self.rule not in ("calibrated", "paper"):
            raise InputError(f'rule is {self.rule!r}; use "calibrated" or "paper".')
        if not (isinstance(self.false_alarm_rate, Real) and 0 < float(self.false_alarm_rate) < 1):
            raise InputError(
                f"false_alarm_rate is {self.false_alarm_rate!r}; give a share between 0 and 1, "
                "such as 0.05."
            )
