import nltk
import pytest


@pytest.fixture
def nltk_stopwords(tmp_path, monkeypatch):
    """A data folder with a short stop-word list, in the place of any that is installed."""
    folder = tmp_path / "nltk_data" / "corpora" / "stopwords"
    folder.mkdir(parents=True)
    (folder / "english").write_text("the\nand\n")
    monkeypatch.setattr(nltk.data, "path", [str(tmp_path / "nltk_data")])
    reader = nltk.corpus.reader.WordListCorpusReader(
        nltk.data.FileSystemPathPointer(str(folder)), ["english"]
    )
    monkeypatch.setitem(vars(nltk.corpus), "stopwords", reader)


@pytest.fixture
def no_nltk_data(monkeypatch):
    absent = nltk.corpus.util.LazyCorpusLoader(
        "absent", nltk.corpus.reader.WordListCorpusReader, ""
    )
    monkeypatch.setitem(vars(nltk.corpus), "stopwords", absent)
