"""Everything that mihakk changes in TextAttack. None of it changes a built-in's results."""

import importlib
import sys
from argparse import Namespace
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from types import ModuleType
from typing import Any

RECIPE_CLASSES = {
    "ar-natural": "ArNatural",
    "ar-attack1": "ArAttack1",
    "ar-attack2": "ArAttack2",
    "ar-attack5": "ArAttack5",
    "ar-spelling": "ArSpelling",
    "ar-visual": "ArVisual",
    "ar-typos": "ArTypos",
    "ar-max": "ArMax",
}
_SLIP_SETS = ("natural", "auditory", "spelling", "visual", "typos", "max")
_TRANSFORMATIONS = {f"word-swap-arabic-{name}": f"Arabic{name.title()}Swap" for name in _SLIP_SETS}
_SEARCHES = {"csf": "CSFSearch", "adaptive-greedy": "AdaptiveGreedySearch"}
_AUGMENTERS = {f"ar-{name}": f"ArabicAugmenter.of({name!r})" for name in _SLIP_SETS}

_MODEL_AND_DATA_OPTIONS = (
    "model",
    "model_from_file",
    "model_from_huggingface",
    "dataset_by_model",
    "dataset_from_file",
    "dataset_from_huggingface",
)


def register_names(textattack: Any) -> None:
    """TextAttack has no entry points. Its commands `eval` the strings in these dicts."""
    additions = [
        (textattack.attack_args.ATTACK_RECIPE_NAMES, RECIPE_CLASSES),
        (textattack.attack_args.BLACK_BOX_TRANSFORMATION_CLASS_NAMES, _TRANSFORMATIONS),
        (textattack.attack_args.SEARCH_METHOD_CLASS_NAMES, _SEARCHES),
        (textattack.augment_args.AUGMENTATION_RECIPE_NAMES, _AUGMENTERS),
    ]
    textattack.mihakk = sys.modules[__package__]
    for registry, ours in additions:
        registry.update({name: f"textattack.mihakk.{path}" for name, path in ours.items()})


def default_to_the_sample(textattack: Any) -> None:
    """With one of our recipes and no model or data, the stock command would only raise."""
    command = textattack.commands.attack_command.AttackCommand
    run = command.run

    @wraps(run)
    def run_with_sample(self: Any, args: Namespace) -> Any:
        is_ours = getattr(args, "attack_recipe", None) in RECIPE_CLASSES
        if is_ours and not any(getattr(args, name, True) for name in _MODEL_AND_DATA_OPTIONS):
            textattack.shared.logger.warning(
                "No model or data named: attacking mihakk's built-in sample of model-written "
                "Arabic reviews, with a small model trained on the spot."
            )
            sample = str(Path(__file__).with_name("sample.py"))
            args.model_from_file = args.dataset_from_file = sample
        return run(self, args)

    command.run = run_with_sample


def open_what_5_saved(textattack: Any) -> None:
    """For our recipes. Under transformers 4, TextAttack's loader fails on 5's tokenizers."""
    create = textattack.ModelArgs._create_model_from_args.__func__

    def create_or_open(cls: type, args: Any) -> Any:
        from mihakk.victims.pretrained import has_tokenizer_of_5, load_classifier

        name, is_ours = (
            args.model_from_huggingface,
            vars(args).get("attack_recipe") in RECIPE_CLASSES,
        )
        if is_ours and name and has_tokenizer_of_5(name):
            return textattack.models.wrappers.HuggingFaceModelWrapper(*load_classifier(name))
        return create(cls, args)

    textattack.ModelArgs._create_model_from_args = classmethod(create_or_open)


def log_text_without_a_language(textattack: Any) -> None:
    """The loggers ask langdetect, which raises on empty, emoji-only or digit-only text."""
    from langdetect import LangDetectException

    results = textattack.attack_results.attack_result
    detect = results.detect

    @wraps(detect)
    def detect_or_unknown(text: str) -> Any:
        try:
            return detect(text)
        except LangDetectException:
            return "unknown"

    results.detect = detect_or_unknown


def import_without_nltk_data(module: Any) -> None:
    """TextAttack reads NLTK's stop words at import. If they are missing, fail at first use."""
    constraint = module.StopwordModification
    initialise, is_compatible = constraint.__init__, constraint.check_compatibility

    @wraps(initialise)
    def initialise_or_wait(self: Any, stopwords: Any = None, language: str = "english") -> None:
        try:
            initialise(self, stopwords, language)
        except LookupError:
            self.missing_language = language

    def missing_attribute(self: Any, name: str) -> Any:
        if name != "stopwords" or "missing_language" not in vars(self):
            raise AttributeError(f"{type(self).__name__!r} object has no attribute {name!r}")
        try:
            initialise(self, None, self.missing_language)
        except LookupError:
            raise LookupError(
                "This attack needs NLTK's stop words, which are not installed. "
                "Run: python -m nltk.downloader stopwords"
            ) from None
        return self.stopwords

    @wraps(is_compatible)
    def applies_to(self: Any, transformation: Any) -> Any:
        # The command line adds English stop words by default, and none is an Arabic word.
        is_moot = vars(self).get("missing_language") == "english" and getattr(
            transformation, "edits_only_arabic", False
        )
        return not is_moot and is_compatible(self, transformation)

    constraint.__init__ = initialise_or_wait
    constraint.__getattr__ = missing_attribute
    constraint.check_compatibility = applies_to


def import_without_flair(_: Any) -> None:
    """TextAttack imports flair next, which fails under transformers 5. If so, fail at first use."""
    try:
        importlib.import_module("flair")
        return
    except Exception as error:
        cause = f"This attack needs flair, which works only with transformers 4 ({error})."

    def refuse(*_: Any, **__: Any) -> None:
        raise ImportError(cause)

    stand_in = ModuleType("flair")
    unusable = type("Unusable", (), {"__init__": refuse, "load": refuse})
    parts = dict.fromkeys(("Sentence", "SequenceTagger", "Tokenizer"), unusable)
    vars(stand_in).update(parts, data=stand_in, is_stand_in=True)
    sys.modules.update(dict.fromkeys(("flair", "flair.data", "flair.models"), stand_in))


def give_flair_back(_: Any) -> None:
    """Whoever else imports flair gets its own error."""
    if getattr(sys.modules.get("flair"), "is_stand_in", False):
        for name in [name for name in sys.modules if name.partition(".")[0] == "flair"]:
            del sys.modules[name]


_PATCHES_AFTER: dict[str, list[Callable[[Any], None]]] = {
    "install": [import_without_flair],
    "stopword_modification": [import_without_nltk_data],
    "textattack": [
        give_flair_back,
        register_names,
        default_to_the_sample,
        open_what_5_saved,
        log_text_without_a_language,
    ],
}


def patch(module: ModuleType) -> None:
    """Called once for each module in `mihakk._startup.WATCHED`, just after it has loaded."""
    for apply in _PATCHES_AFTER[module.__name__.rpartition(".")[2]]:
        try:
            apply(module)
        except Exception as error:
            what = apply.__name__.replace("_", " ")
            print(f"mihakk: cannot {what} in this TextAttack: {error!r}", file=sys.stderr)
