"""Guesses what an untried edit would gain, from the edits of the same text tried so far.

A word that the model reacts to, in either direction, is a word where some edit gains much. So
each edit's gain gets a Student's t distribution from its word's other gains, with more weight on
those at the same letter or of the same kind. Few trials mean heavy tails, which makes the search
look at neglected words too.

An edit that moves the score by nothing at all was not seen: many Arabic models normalise their
input. It says nothing about its word, only that the like of it will not be seen either.
"""

import random
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property
from statistics import median

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr

from mihakk.arabic.edit import Edit

Floats = NDArray[np.float64]
Indices = NDArray[np.intp]

_SAME_LETTER_WEIGHT = 1.0
_SAME_KIND_WEIGHT = 1.0
_PRIOR_TRIALS = 0.5
_PRIOR_KIND_TRIALS = 6.0
_MOST_DEGREES_OF_FREEDOM = 4.0
# An inserted character seldom turns a word into another word.
_INSERTION_STRENGTH = 0.7
# What a gain measured before the latest edit still counts for, and how far off it may be.
_STALE_WEIGHT = 0.5
_MOST_STALE_SPREAD = 0.4
_PRIOR_SIGHTINGS = 0.3
_WORTHWHILE_SIGHTING_CHANCE = 0.2


class Prospects:
    """Gains are drops in the margin, by index into `edits`."""

    def __init__(self, edits_by_word: Sequence[Sequence[Edit]], rng: random.Random) -> None:
        self.edits = [edit for edits in edits_by_word for edit in edits]
        self.word = np.repeat(np.arange(len(edits_by_word)), [len(e) for e in edits_by_word])
        self._kind = numbered([edit.kind for edit in self.edits])
        self._groups = [
            (1.0, self.word),
            (_SAME_LETTER_WEIGHT, numbered([edit.start for edit in self.edits])),
            (
                _SAME_KIND_WEIGHT,
                numbered(zip(self.word.tolist(), self._kind.tolist(), strict=True)),
            ),
        ]
        self._change = numbered([edit[1:] for edit in self.edits])
        self._prior_strength = np.array(
            [
                1.0 if edit.before or edit.after.isspace() else _INSERTION_STRENGTH
                for edit in self.edits
            ]
        )
        self._tie_breaker = np.array([1 + 0.01 * rng.random() for _ in self.edits])
        self.gain = np.zeros(len(self.edits))
        self.weight = np.zeros(len(self.edits))
        self._redone = np.empty((2, 0))  # gains before and after the latest edit

    @property
    def is_fresh(self) -> NDArray[np.bool_]:
        return np.asarray(self.weight == 1)

    @property
    def is_flat(self) -> bool:
        return not self.gain[self.is_fresh].any()

    @cached_property
    def _evidence(self) -> Floats:
        return self.weight * (self.gain != 0) if self.gain.any() else self.weight

    def record(self, tried: Indices, gains: Floats) -> None:
        # Rounded, so that the batch a query fell into cannot change the search's course.
        gains = gains.round(4)
        is_repeat = self.weight[tried] > 0
        redone = np.stack([self.gain[tried][is_repeat], gains[is_repeat]])
        self._redone = np.hstack([self._redone, redone])
        self.gain[tried], self.weight[tried] = gains, 1
        self._forget_derived()

    def text_changed(self) -> None:
        self.gain = self._current_gain()
        self.weight *= _STALE_WEIGHT
        self._redone = np.empty((2, 0))
        self._forget_derived()

    def _forget_derived(self) -> None:
        for name in "_evidence", "_chance_of_being_seen", "_growth":
            vars(self).pop(name, None)

    def best_of_each_word(self, among: Indices) -> Indices:
        """The best known edit of each word, or else a disruptive one. Best word first."""
        untried = self._prior_strength * self._chance_of_being_seen - 1e3
        promise = np.where(self._evidence > 0, self.gain, untried)[among]
        ranked = among[np.lexsort((self._tie_breaker[among], -promise))]
        return ranked[np.sort(np.unique(self.word[ranked], return_index=True)[1])]

    def for_unseen_words(self, among: Indices) -> Indices:
        """Another edit for each word of which the model has seen none yet."""
        is_unseen = np.bincount(self.word, self._evidence)[self.word] == 0
        is_hopeful = self._chance_of_being_seen > _WORTHWHILE_SIGHTING_CHANCE
        among = among[(is_unseen & is_hopeful)[among]]
        return self.best_of_each_word(among) if len(among) else among

    def chances(self, among: Indices, *thresholds: float) -> list[Floats]:
        """For each threshold, each edit's chance of gaining more."""
        gain = self._current_gain()
        typical = max(median(abs(gain[self._evidence > 0]).tolist() or [0.0]), 1e-3)
        strength = self._strength(gain, typical)
        # An edit of a kind that this model ignores says little about its word.
        weight = self._evidence * np.minimum(strength, 1) ** 2
        groups = [(share, group, group[among]) for share, group in self._groups]
        count, total, squares = (
            sum(share * np.bincount(group, values)[own] for share, group, own in groups)
            for values in (weight, weight * gain, weight * gain**2)
        )
        mean = total / (count + _PRIOR_TRIALS)
        scatter = np.maximum(squares - 2 * mean * total + count * mean**2, 0)
        spread = np.sqrt(
            (scatter + _PRIOR_TRIALS * (typical**2 + mean**2)) / (count + _PRIOR_TRIALS)
        )
        is_known = self._evidence[among] > 0
        mean = np.where(is_known, gain[among], mean * strength[among])
        spread = np.where(
            is_known, self._stale_spread() * (spread + abs(mean)), spread * strength[among]
        )
        trials = np.bincount(self.word, weight)[self.word[among]]
        freedom = np.minimum(_PRIOR_TRIALS + 1 + trials / 2, _MOST_DEGREES_OF_FREEDOM)
        spread *= self._tie_breaker[among]
        seen = self._chance_of_being_seen[among]
        return [seen * stdtr(freedom, (mean - threshold) / spread) for threshold in thresholds]

    @cached_property
    def _chance_of_being_seen(self) -> Floats:
        """From the edits that make the same change. It is 1 for a model that sees every edit."""
        tried, seen = self.weight > 0, self._evidence > 0
        overall = (seen.sum() + 1) / (tried.sum() + 1)
        alike = (np.bincount(self._change, seen) + _PRIOR_SIGHTINGS * overall) / (
            np.bincount(self._change, tried) + _PRIOR_SIGHTINGS
        )
        return np.where(seen, 1, alike[self._change] * np.where(tried, 0.1, 1))

    def _current_gain(self) -> Floats:
        """Gains grow as the text nears the boundary, so stale ones are scaled like those redone."""
        return np.where(self.is_fresh, self.gain, self.gain * self._growth)

    @cached_property
    def _growth(self) -> float:
        before, after = abs(self._redone).sum(axis=1) + 1e-3
        return float(np.clip(after / before, 0.25, 4))

    def _stale_spread(self) -> float:
        """Small for a model whose edits just add up, as the gains redone will have shown."""
        before, after = self._redone
        error = (abs(after - self._growth * before).sum() + 1e-3) / (abs(after).sum() + 1e-3)
        return float(min(0.05 + 2 * error, _MOST_STALE_SPREAD))

    def _strength(self, gain: Floats, typical: float) -> Floats:
        """How much each edit's kind moves this model, where 1 is as much as the others."""
        weight = self._evidence
        word_size = (np.bincount(self.word, weight * abs(gain)) + typical) / (
            np.bincount(self.word, weight) + 1
        )
        relative = np.bincount(self._kind, weight * abs(gain) / word_size[self.word])
        trials = np.bincount(self._kind, weight)
        prior = _PRIOR_KIND_TRIALS * self._prior_strength
        return np.asarray(
            (relative[self._kind] + prior) / (trials[self._kind] + _PRIOR_KIND_TRIALS)
        )


def numbered(values: Iterable[Hashable]) -> Indices:
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(value, len(numbers)) for value in values])
