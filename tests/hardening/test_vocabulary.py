import copy

import pytest
import torch
from camel_tools.utils.dediac import dediac_ar
from camel_tools.utils.normalize import (
    normalize_alef_ar,
    normalize_alef_maksura_ar,
    normalize_teh_marbuta_ar,
)
from hypothesis import given
from tokenizers import Tokenizer, models, pre_tokenizers, trainers
from transformers import AutoTokenizer, BertConfig, BertModel, PreTrainedTokenizerFast

from mihakk.arabic.edit import apply_edits
from mihakk.arabic.folds import FOLDS
from mihakk.arabic.slips import slips_of
from mihakk.arabic.words import Word
from mihakk.attack.defaults import FOLD_NAMES
from mihakk.attack.sample import sample_reviews
from mihakk.hardening.vocabulary import fold_tokenizer
from mihakk.victims.pretrained import load_classifier
from tests.text_models import LETTERS, messy_texts, plain_words

pytestmark = pytest.mark.transformers

TEXTS = [*sample_reviews("train")[0], " ".join(LETTERS), LETTERS, "plain English, 42*"]
SPECIAL = {"special_tokens": ["<pad>", "<unk>"], "vocab_size": 900, "show_progress": False}
KINDS = {
    "unigram": (
        models.Unigram(),
        pre_tokenizers.Metaspace(),
        trainers.UnigramTrainer(unk_token="<unk>", **SPECIAL),
    ),
    "wordpiece": (
        models.WordPiece(unk_token="<unk>"),
        pre_tokenizers.BertPreTokenizer(),
        trainers.WordPieceTrainer(**SPECIAL),
    ),
    "byte-level": (models.BPE(), pre_tokenizers.ByteLevel(), trainers.BpeTrainer(**SPECIAL)),
}


@pytest.fixture(scope="module", params=KINDS)
def original(request):
    kind, splitter, trainer = KINDS[request.param]
    backend = Tokenizer(kind)
    backend.pre_tokenizer = splitter
    backend.train_from_iterator(TEXTS, trainer)
    tokenizer = PreTrainedTokenizerFast(
        tokenizer_object=backend, pad_token="<pad>", unk_token="<unk>", add_prefix_space=True
    )
    tokenizer.add_tokens(["[رابط]"])
    config = BertConfig(vocab_size=len(tokenizer), hidden_size=12, num_hidden_layers=0)
    return BertModel(config), tokenizer


@pytest.fixture(scope="module")
def reloaded(original, tmp_path_factory):
    model, tokenizer = copy.deepcopy(original[0]), original[1]
    folded = fold_tokenizer(model, tokenizer, FOLDS["sound"], TEXTS)
    folded.fit(model)
    folder = tmp_path_factory.mktemp("folded")
    folded.tokenizer.save_pretrained(folder)
    return model, AutoTokenizer.from_pretrained(folder)


def test_the_command_line_knows_every_fold():
    assert ("auto", *FOLDS) == FOLD_NAMES


@given(plain_words)
def test_hamzas_and_emphatics_are_invisible_to_the_saved_tokenizer(reloaded, word):
    tokenizer = reloaded[1]
    for edit in slips_of(Word(0, word), "spelling"):
        if edit.kind in ("hamza", "emphatic"):
            assert tokenizer.encode(apply_edits(word, [edit])) == tokenizer.encode(word)


@given(messy_texts)
def test_any_text_gets_tokens_that_the_model_has(reloaded, text):
    model, tokenizer = reloaded
    encoded = tokenizer(text, return_offsets_mapping=True)
    assert all(row < model.config.vocab_size for row in encoded.input_ids)
    assert all(0 <= start <= end <= len(text) for start, end in encoded.offset_mapping)


def test_other_scripts_and_added_tokens_keep_their_numbers(original, reloaded):
    for text in ("plain English, 42", "<pad>", "[رابط]"):
        assert reloaded[1].encode(text) == original[1].encode(text)


def test_no_known_word_becomes_unknown(reloaded):
    tokenizer = reloaded[1]
    assert not any(tokenizer.unk_token_id in tokenizer.encode(text) for text in TEXTS)


def test_a_folded_piece_keeps_its_embedding_and_its_number(tiny_bert):
    model, tokenizer = load_classifier(str(tiny_bert))
    embeddings = model.get_input_embeddings().weight
    (before,) = embeddings[tokenizer.encode("الكتاب", add_special_tokens=False)].clone()
    folded = fold_tokenizer(model, tokenizer, FOLDS["sound"], TEXTS)
    folded.fit(model)
    (after,) = embeddings[folded.tokenizer.encode("القطاب", add_special_tokens=False)]
    assert torch.equal(before, after)
    assert folded.tokenizer.encode("القطاب") == tokenizer.encode("الكتاب")


def test_the_light_fold_is_camel_tools_normalisation(original):
    folded = fold_tokenizer(*original, FOLDS["light"], TEXTS).tokenizer
    for text in [*TEXTS, "ٱلْقُرْآنُ"]:
        normal = normalize_teh_marbuta_ar(normalize_alef_maksura_ar(normalize_alef_ar(text)))
        assert folded.backend_tokenizer.normalizer.normalize_str(text) == dediac_ar(normal)


def test_the_safe_fold_joins_slips_and_keeps_different_words_apart(original, tmp_path):
    fold_tokenizer(*original, FOLDS["safe"], TEXTS).tokenizer.save_pretrained(tmp_path)
    tokenizer = AutoTokenizer.from_pretrained(tmp_path)
    for pair in ["القصة/القصه", "إلى/الى", "أن/ان", "وجميل/و_جميل", "جدًا/جـدا"]:
        assert len({*map(str, map(tokenizer.encode, pair.replace("_", " ").split("/")))}) == 1, pair
    different = "قلبي/كلب سار/صار على/علي كرة/كره كان/كأن والدة/والده كاتب/كاتبة قال/قالوا"
    for pair in different.split():
        assert len({*map(str, map(tokenizer.encode, pair.split("/")))}) == 2, pair
