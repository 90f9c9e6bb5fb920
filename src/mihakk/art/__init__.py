"""Backdoor defences for the Adversarial Robustness Toolbox."""

from mihakk.art.detector import GroundTruthLabelDetector
from mihakk.art.removal import TriggerRemoval
from mihakk.art.scanner import NeuralCleanseScanner
from mihakk.art.unlearning import BackdoorUnlearning, UnlearningWarning
from mihakk.backdoor.findings import Findings
from mihakk.backdoor.scanning.result import RecoveredTrigger, ScanResult
from mihakk.backdoor.triggers.blended import blended_trigger
from mihakk.backdoor.triggers.checkerboard import checkerboard_trigger
from mihakk.backdoor.triggers.sinusoidal import sinusoidal_trigger
from mihakk.backdoor.triggers.square import square_trigger
from mihakk.backdoor.triggers.warping import warping_trigger
from mihakk.backdoor.unlearning import UnlearningCheck

__all__ = [
    "BackdoorUnlearning",
    "Findings",
    "GroundTruthLabelDetector",
    "NeuralCleanseScanner",
    "RecoveredTrigger",
    "ScanResult",
    "TriggerRemoval",
    "UnlearningCheck",
    "UnlearningWarning",
    "blended_trigger",
    "checkerboard_trigger",
    "sinusoidal_trigger",
    "square_trigger",
    "warping_trigger",
]
