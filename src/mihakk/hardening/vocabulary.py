"""Puts a fold into a tokenizer, and moves the model's embeddings to the folded pieces.

A folded text is no longer spelt like the pieces that the model was trained on. So the pieces are
folded too, and each takes the mean embedding of those that fell together in it.
"""

import json
import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import regex
import torch
import transformers
from tokenizers import Regex, Tokenizer, models, normalizers

from mihakk.arabic.folds import Fold, Rule
from mihakk.victims.pretrained import load_tokenizer

ARABIC = regex.compile(r"[\u0621-\u0671]")
_ONLY_FINAL = ("ة", "ى")
_USUAL_SHARE_FINAL = 0.7
SAMPLE_TEXTS = 20_000
_KEPT_SETTINGS = (
    "model_max_length",
    "model_input_names",
    "padding_side",
    "truncation_side",
    "add_prefix_space",
    "chat_template",
)


class PreTrainedTokenizerFast(transformers.PreTrainedTokenizerFast):
    """The plain class, as a model's own may rebuild its normaliser as it loads.

    transformers 5 would save it under a name that 4 does not know.
    """

    can_save_slow_tokenizer = False


class Folded(NamedTuple):
    """A tokenizer, and the `embeddings` that the model needs in `rows` to read it."""

    tokenizer: Any
    rows: list[int]
    embeddings: torch.Tensor

    def fit(self, model: Any) -> None:
        model.get_input_embeddings().weight.data[self.rows] = self.embeddings


def keeps_a_fold(config: Any) -> bool:
    """For some kinds of model, transformers 5 rebuilds the tokenizer whatever class was saved."""
    backend = Tokenizer(models.BPE())
    backend.normalizer = normalizers.Replace("a", "b")
    with TemporaryDirectory() as folder:
        config.save_pretrained(folder)
        PreTrainedTokenizerFast(tokenizer_object=backend).save_pretrained(folder)
        normaliser = load_tokenizer(folder, config).backend_tokenizer.normalizer
    is_kept = normaliser is not None and normaliser.normalize_str("a") == "b"
    return is_kept and config.model_type != "qwen2"  # the one such kind that 4 opens


def fold_tokenizer(model: Any, tokenizer: Any, fold: Fold, texts: Sequence[str]) -> Folded:
    """Changes neither argument. `texts` show which pieces matter most where several meet."""
    old = model.get_input_embeddings().weight.data
    if not fold.anywhere:
        return Folded(tokenizer, [], old[:0])
    spec = json.loads(tokenizer.backend_tokenizer.to_str())
    shares = _arabic_shares(spec)
    sources = _sources(tokenizer, fold, shares, texts[:SAMPLE_TEXTS])
    new = _seated(sources, shares)
    embeddings = old[list(new)]
    for embedding, name in zip(embeddings, new.values(), strict=True):
        weights = old.new_tensor(list(sources[name].values()))
        embedding.copy_(weights / weights.sum() @ old[list(sources[name])])

    scale = sum(shares.values()) / 2
    _rename(spec, shares, {row: (n, scale * sum(sources[n].values())) for row, n in new.items()})
    backend = Tokenizer.from_str(json.dumps(spec))
    steps = [backend.normalizer, _normaliser(fold.in_context() + fold.anywhere + fold.at_the_end)]
    backend.normalizer = normalizers.Sequence([step for step in steps if step is not None])
    backend.no_padding()
    backend.no_truncation()
    added = {str(token): token for token in tokenizer.added_tokens_decoder.values()}
    roles = {role: t for role, t in tokenizer.special_tokens_map.items() if isinstance(t, str)}
    plain = PreTrainedTokenizerFast(
        tokenizer_object=backend,
        **{role: added.get(token, token) for role, token in roles.items()},
        **{name: getattr(tokenizer, name) for name in _KEPT_SETTINGS if hasattr(tokenizer, name)},
    )
    return Folded(plain, list(new), embeddings)


def _normaliser(rules: list[Rule]) -> Any:
    return normalizers.Sequence([normalizers.Replace(Regex(old), new) for old, new in rules])


def _letters(piece: str) -> int:
    return len(ARABIC.findall(piece))


def _arabic_shares(spec: dict[str, Any]) -> dict[int, float]:
    """How common each Arabic piece is, by its row. None under BPE, whose merges fix the names."""
    vocabulary = spec["model"].get("vocab")
    if spec["model"]["type"] == "Unigram":
        pieces = [(row, piece, math.exp(score)) for row, (piece, score) in enumerate(vocabulary)]
    elif spec["model"]["type"] in ("WordPiece", "WordLevel"):
        pieces = [(row, piece, 1 / (1 + row)) for piece, row in vocabulary.items()]
    else:
        return {}
    added = {token["id"] for token in spec["added_tokens"]}
    return {row: share for row, piece, share in pieces if _letters(piece) and row not in added}


def _sources(
    tokenizer: Any, fold: Fold, shares: dict[int, float], texts: Sequence[str]
) -> dict[str, dict[int, float]]:
    """For each folded piece, the rows that fold into it and how much each counts."""
    uses: Counter[int] = Counter()
    final_uses: Counter[int] = Counter()
    encoded = tokenizer(list(texts), add_special_tokens=False, verbose=False)
    for text, encoding in zip(texts, encoded.encodings, strict=True):
        for row, (_, end) in zip(encoding.ids, encoding.offsets, strict=True):
            if row in shares:
                uses[row] += 1
                final_uses[row] += not ARABIC.match(text, end)

    inside, at_the_end = _normaliser(fold.anywhere), _normaliser(fold.anywhere + fold.at_the_end)
    all_shares, all_uses = sum(shares.values()), uses.total() or 1
    sources: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
    for row, share in shares.items():
        piece = tokenizer.convert_ids_to_tokens(row)
        final = (final_uses[row] + _USUAL_SHARE_FINAL) / (uses[row] + 1)
        final = 1 if piece.endswith(_ONLY_FINAL) else final
        weight = share / all_shares + uses[row] / all_uses
        for normaliser, part in ((inside, 1 - final), (at_the_end, final)):
            if part and _letters(name := normaliser.normalize_str(piece)):
                sources[name][row] += weight * part
    return sources


def _seated(sources: dict[str, dict[int, float]], shares: dict[int, float]) -> dict[int, str]:
    """The folded piece for each row. Most keep their own, so old token numbers still make sense."""
    # A piece may have two folded forms. If that makes too many, single letters must stay.
    names = sorted(sources, key=lambda name: (_letters(name) > 1, -sum(sources[name].values())))
    seated: dict[int, str] = {}
    standing = []
    for name in names[: len(shares)]:
        row = max(sources[name], key=sources[name].__getitem__)
        if seated.setdefault(row, name) != name:
            standing.append(name)
    rarest_first = sorted(shares.keys() - seated.keys(), key=lambda row: (shares[row], row))
    return seated | dict(zip(rarest_first, standing, strict=False))


def _rename(
    spec: dict[str, Any], rows: dict[int, float], new: dict[int, tuple[str, float]]
) -> None:
    """A row left over gets a name with a blank in it, which no text is ever cut into."""
    vocabulary = spec["model"].get("vocab")
    if spec["model"]["type"] == "Unigram":
        for row, share in rows.items():
            name, share = new.get(row, (f"<unused {row}>", share))
            vocabulary[row] = [name, math.log(share)]
    elif rows:
        kept = {piece: row for piece, row in vocabulary.items() if row not in rows}
        renamed = {new[row][0] if row in new else f"<unused {row}>": row for row in rows}
        spec["model"]["vocab"] = kept | renamed
