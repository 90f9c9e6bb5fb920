"""A character n-gram classifier: trained in seconds, and unlike any transformer."""

from collections.abc import Sequence

from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline


def train_ngram_model(texts: Sequence[str], labels: Sequence[int]) -> Pipeline:
    ngrams = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 5), sublinear_tf=True)
    return make_pipeline(ngrams, LogisticRegression(alpha=0.1, max_iter=1000)).fit(texts, labels)
