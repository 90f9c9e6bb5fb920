"""Train a backdoor out of a copy of a model, and check that it has gone."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional

from mihakk.backdoor.model import Images, Model, Trainable, lift, margin
from mihakk.backdoor.stamp import Stamp
from mihakk.backdoor.trigger_guesses import fooling_cases
from mihakk.backdoor.twin import Distillation, usual_margin, varied
from mihakk.errors import InputError
from mihakk.runs import checkpoint
from mihakk.runs.verdict import Outcome

_CLEAN, _STAMPED, _FLAGGED = 40, 16, 8  # images a step
_RATE, _DECAY = 0.016, 0.03
_MOST_OBEYED, _MOST_CHANGED = 0.1, 0.1


@dataclass(frozen=True)
class UnlearningCheck:
    """On images that the training never saw."""

    kept_back: int  # triggered images
    attack_success: float  # the share of those that still get the same answer. NaN with none
    answers_changed: float  # the share of clean images that the original was sure of

    @property
    def outcome(self) -> Outcome:
        # One image may be an honest mistake, which no unlearning should mend.
        beyond_one = self.attack_success - 1 / max(1, self.kept_back)
        if beyond_one > _MOST_OBEYED or self.answers_changed > _MOST_CHANGED:
            return "failed"
        return "passed" if self.attack_success <= _MOST_OBEYED else "inconclusive"


def unlearn(
    original: Model,
    student: Trainable,
    images: Images,
    flagged: Tensor,
    stamps: list[Stamp],
    steps: int,
) -> None:
    """Hold the student to the original's answers on clean images, stamped or not, and far from
    its answers on the flagged ones. Labels would do worse, since a small set is soon memorised.
    """
    random = torch.Generator().manual_seed(0)

    def drawn(count: int, size: int) -> Tensor:
        return torch.randint(size, (count,), generator=random)

    parts = torch.arange(len(images)).split(original.batch_size)
    answers = torch.cat([original.logits(images[rows]) for rows in parts])
    fooling = fooling_cases(original.quick, images, answers.argmax(1), stamps, random)
    if not len(fooling) and not len(flagged):
        raise InputError(
            "No trigger taken from these findings changes the model's answer on the clean images, "
            "so there is nothing to unlearn. Check that the clean images cover every class."
        )
    usual, targets = usual_margin(answers), original.predict(flagged)
    training = Distillation(student, steps, _RATE, _DECAY, usual / 1.5)
    rounds = original.batches(torch.arange(steps), "Unlearning", original.batch_size)
    for step in checkpoint.training("unlearning", (answers, flagged, fooling), rounds, [training]):
        random.manual_seed(1 + step)
        plain, first, second = (drawn(_CLEAN // 2, len(images)) for _ in range(3))
        mixed = varied(images[first], images[second], random)
        x, wanted = [images[plain], mixed], [answers[plain], original.quick.logits(mixed)]
        if len(fooling):
            which, rows, wrong = fooling[drawn(_STAMPED, len(fooling))].T
            x += [stamps[n](image[None]) for n, image in zip(which, images[rows], strict=True)]
            # The real trigger is stronger than our guess at it.
            shunned = functional.one_hot(wrong, original.classes)
            wanted.append(answers[rows] - usual / 1.5 * shunned)
        if len(flagged):
            rows = drawn(_FLAGGED, len(flagged))
            shown = varied(flagged[rows], flagged[drawn(_FLAGGED, len(flagged))], random)
            shown[::4], shown[1::2] = flagged[rows[::4]], shown[1::2].flip(3)
            works = original.quick.logits(shown).argmax(1) == targets[rows]
            _shun(student.model.quick, shown, targets[rows], works, usual)
        training.step(torch.cat(x), torch.cat(wanted))


@torch.enable_grad()
def _shun(student: Model, x: Tensor, targets: Tensor, works: Tensor, usual: float) -> None:
    """Down to below an ordinary label, since a few flagged images stand for many stronger ones."""
    standing = lift(student.function(x), targets) / usual
    (works * functional.softplus(3 * standing + 1) / 8).sum().backward()


def checked(original: Model, cured: Model, clean: Tensor, triggered: Tensor) -> UnlearningCheck:
    logits = original.logits(clean)
    is_sure = margin(logits, logits.argmax(1)) >= usual_margin(logits) / 2
    changed = float((cured.predict(clean) != logits.argmax(1))[is_sure].float().mean())
    success = (cured.predict(triggered) == original.predict(triggered)).float().mean()
    return UnlearningCheck(len(triggered), float(success), changed)
