"""What yes-or-no answers say of each edit's pull: Bayesian probit regression.

The answer changes when the edits' pulls add up to more than the model's lead. An edit's pull is
partly its word's, partly its letter's, and partly its own. Expectation propagation keeps the
posterior, in terms of the queries, of which there are far fewer than edits.
"""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse
from scipy.linalg import cho_factor, cho_solve
from scipy.special import log_ndtr

from mihakk.arabic.edit import Edit
from mihakk.attack.prospects import Floats, numbered

# Standard deviations, in units of the usual lead. The search is not sensitive to them.
_LEAD, _COMMON, _WORD, _LETTER, _OWN, _NOISE = 0.6, 0.03, 0.12, 0.1, 0.1, 0.05
_USUAL_PULL = 0.03
_DARING = 0.5  # of the posterior's spread, in a draw


class Beliefs:
    def __init__(self, edits_by_word: Sequence[Sequence[Edit]], rng: np.random.Generator) -> None:
        self._edits = [edit for edits in edits_by_word for edit in edits]
        self._places = {edit: place for place, edit in enumerate(self._edits)}
        sizes = [len(edits) for edits in edits_by_word]
        self._word, self._starts = np.repeat(range(len(sizes)), sizes), np.cumsum([0, *sizes[:-1]])
        groups = [
            (_COMMON, 0 * self._word),
            (_WORD, self._word),
            (_LETTER, numbered(edit.start for edit in self._edits)),
            (_OWN, np.arange(len(self._edits))),
        ]
        rows = np.arange(len(self._edits))
        parts = [sparse.csr_array((np.full(len(rows), s), (rows, group))) for s, group in groups]
        # From independent standard normals to each edit's pull and, last, the lead's.
        self._mixing = sparse.block_diag([sparse.hstack(parts), [[_LEAD]]], "csr")
        self._prior = np.append(np.full(len(rows), _USUAL_PULL), -1)
        self._rng = rng
        self._queries: list[list[int]] = []
        self._signs: list[int] = []
        self._precision, self._shift = np.zeros(0), np.zeros(0)
        self.record((), False)

    def record(self, draft: Sequence[Edit], has_changed: bool) -> None:
        self._queries.append([*(self._places[edit] for edit in draft), len(self._edits)])
        self._signs.append(1 if has_changed else -1)

    def guesses(self, count: int) -> Iterator[tuple[list[Edit], int]]:
        """In draws from the posterior: each word's best edit, best first, and how many flip."""
        for *pulls, lead in self._draws(count).T:
            pull = np.array(pulls)
            best = np.lexsort((-pull, self._word))[self._starts]
            best = best[np.argsort(-pull[best])]
            reached = lead + pull[best].cumsum()
            needed = int(np.argmax(reached > 0) if reached.max() > 0 else reached.argmax()) + 1
            yield [self._edits[place] for place in best], needed

    def _draws(self, count: int) -> Floats:
        """A draw from the prior, moved to fit the answers (Matheron's rule)."""
        ends = np.cumsum([0, *map(len, self._queries)])
        asked = sparse.csr_array(
            (np.ones(ends[-1]), np.concatenate(self._queries), ends),
            (len(self._queries), len(self._prior)),
        )
        features = asked @ self._mixing
        kernel = (features @ features.T).toarray()
        root, factor = self._fit(kernel, asked @ self._prior)
        free = _DARING * self._rng.standard_normal((self._mixing.shape[1], count))
        noise = _DARING * self._rng.standard_normal((len(root), count))
        misfit = (self._shift / root)[:, None] + noise - root[:, None] * (features @ free)
        free += features.T @ (root[:, None] * cho_solve(factor, misfit))
        return np.asarray(self._prior[:, None] + self._mixing @ free)

    def _fit(self, kernel: Floats, prior: Floats) -> tuple[Floats, tuple[Floats, bool]]:
        """One damped update of every answer's Gaussian stand-in, from where the last one ended."""
        new = len(prior) - len(self._shift)
        self._precision = np.append(self._precision, np.full(new, 1e-9))
        self._shift = np.append(self._shift, np.zeros(new))

        def factored() -> tuple[Floats, tuple[Floats, bool]]:
            root = np.sqrt(self._precision)
            return root, cho_factor(np.eye(len(root)) + root[:, None] * kernel * root)

        root, factor = factored()
        scaled = root[:, None] * kernel
        posterior = kernel - scaled.T @ cho_solve(factor, scaled)
        variance = posterior.diagonal().clip(1e-9)
        # What all the other answers say of each query.
        others = 1 / (1 / variance - self._precision).clip(1e-6)
        mean = others * (posterior @ self._shift / variance - self._shift)
        signs, width = np.array(self._signs), np.sqrt(others + _NOISE**2)
        z = signs * (mean + prior) / width
        hazard = np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
        fitted_mean = mean + signs * others * hazard / width
        fitted = others - others**2 * hazard * (z + hazard) / width**2
        self._precision += 0.6 * ((1 / fitted - 1 / others).clip(1e-9) - self._precision)
        self._shift += 0.6 * (fitted_mean / fitted - mean / others - self._shift)
        return factored()
