"""Each option beside its equivalent in scikit-learn or NLTK, on texts that are in memory."""

import copy
import gc
import html
import re
import statistics
import tarfile
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any
from unittest import mock

import nltk
import pyarrow.parquet as pq
from bench_files import Bench, Table
from measuring import measure
from sklearn.datasets import _twenty_newsgroups as messages
from sklearn.feature_extraction.text import HashingVectorizer, TfidfVectorizer
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline

import bowspark
from bowspark.features import in_memory
from bowspark.sklearn import TextVectorizer
from bowspark.text import lemmas
from bowspark.text.word_rules import word_rules

_WORDS = re.compile(r"\b\w\w+\b").findall
# Several times as fast as a regular expression, so that the peer loses nothing to its preparation.
_WITHOUT_MARKS = bytes(b if b > 127 or chr(b).isalnum() else ord(" ") for b in range(256))
_TEXT_BYTES = 4 * 10**6
_SHARE_FOR_SLOW_OPTIONS = {"word_tokenize": 4, "lemmas": 20, "characters 2-4": 4}


def _seconds(work: Callable[[], object], repeats: int) -> float:
    def once() -> float:
        word_rules.cache_clear()  # No run may gain from the stems of another.
        lemmas._lemma.cache_clear()
        gc.collect()
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(repeats))


def _stemming(stem: Callable[[str], str]) -> dict[str, Any]:
    return {"analyzer": lambda text: [stem(word) for word in _WORDS(text.lower())]}


def _blanking(pattern: str) -> dict[str, Any]:
    return {"preprocessor": lambda text: re.sub(pattern, " ", text).lower()}


def _lemmas(text: str) -> list[str]:
    lemmatize, parts = nltk.WordNetLemmatizer().lemmatize, {"J": "a", "V": "v", "R": "r"}
    return [
        lemmatize(word.lower(), parts.get(tag[0], "n")) for word, tag in nltk.pos_tag(_WORDS(text))
    ]


def _message_body(text: str) -> str:
    body = messages.strip_newsgroup_footer(messages.strip_newsgroup_header(text))
    return str(messages.strip_newsgroup_quoting(body)).lower()


def _options(language: str) -> dict[str, tuple[dict[str, Any], Any]]:
    """Our settings beside `preset="sklearn"`, and the arguments of TfidfVectorizer."""
    import Stemmer

    listed = ["the", "space", "это", "year"]
    return {
        "plain": ({}, {}),
        "case kept": ({"lowercase": False}, {"lowercase": False}),
        "stop words": ({"stop_words": "sklearn"}, {"stop_words": "english"}),
        "own pattern": ({"token_pattern": r"[^\W\d]+"}, {"token_pattern": r"[^\W\d]+"}),
        "accents": ({"strip": ["accents"]}, {"strip_accents": "unicode"}),
        "html": (
            {"strip": ["html"]},
            {"preprocessor": lambda t: html.unescape(re.sub("<[^<>]*>", " ", t)).lower()},
        ),
        "urls, e-mails": (
            {"strip": ["urls", "emails"]},
            _blanking(r"https?://\S+|www\.\S+|\b[\w.+-]+@[\w.-]+"),
        ),
        "numbers": ({"strip": ["numbers"]}, _blanking(r"\b\d+\b")),
        "message frames": (
            {"strip": ["headers", "footers", "quotes"]},
            {"preprocessor": _message_body},
        ),
        "word pairs": ({"ngrams": (1, 2)}, {"ngram_range": (1, 2)}),
        "characters 2-4": ({"char_ngrams": (2, 4)}, {"analyzer": "char_wb", "ngram_range": (2, 4)}),
        "log, L1, cut-offs": (
            {"tf": "log", "norm": "l1", "min_docs": 2},
            {"sublinear_tf": True, "norm": "l1", "min_df": 2},
        ),
        "fixed vocabulary": (
            {"settings": {"vocabulary.terms": [*listed, "的"], "text.token_pattern": r"\w+"}},
            {"vocabulary": [*listed, "的"], "token_pattern": r"\w+"},
        ),
        "hashing": (
            {"idf": "none", "settings": {"vocabulary.hash_buckets": 2**18}},
            HashingVectorizer(n_features=2**18),
        ),
        "snowball": (
            {"stemmer": "snowball", "language": language},
            _stemming(nltk.SnowballStemmer(language).stem),
        ),
        "porter": ({"stemmer": "porter"}, _stemming(nltk.PorterStemmer().stem)),
        "lancaster": ({"stemmer": "lancaster"}, _stemming(nltk.LancasterStemmer().stem)),
        "pystemmer": (
            {"stemmer": "pystemmer", "language": language},
            _stemming(Stemmer.Stemmer(language).stemWord),
        ),
        "word_tokenize": (
            {"punctuation": True, "settings": {"text.tokenizer": "word_tokenize"}},
            {"analyzer": lambda text: [word.lower() for word in nltk.word_tokenize(text)]},
        ),
        "lemmas": ({"stemmer": "wordnet"}, {"analyzer": _lemmas}),
    }


def options_table(bench: Bench, repeats: int) -> Table:
    with tarfile.open(bench.corpus("nltk_data.tar.xz")) as archive:
        archive.extractall(bench.fresh("nltk"), filter="data")
    nltk.data.path.insert(0, str(bench.work / "nltk/nltk_data"))
    for warm_up in (_lemmas, nltk.word_tokenize, partial(bowspark.tokens, stemmer="wordnet")):
        warm_up("Both sides load NLTK's data before the clock starts. 猫")

    corpora = {"english": bench.texts("20newsgroups")[0][:2000]}
    for language in ("russian", "chinese"):
        lake = bench.lake(_TEXT_BYTES / 1e6, source=f"sib200-{language}")
        corpora[language] = pq.read_table(lake)["text"].to_pylist()
    yield ["Option", "20newsgroups", "Russian", "Chinese"]
    yield ["---", "--:", "--:", "--:"]
    for name in _options("english"):
        ratios = []
        for language, texts in corpora.items():
            ours, theirs = _options("russian" if language == "russian" else "english")[name]
            theirs = TfidfVectorizer(**theirs) if isinstance(theirs, dict) else theirs
            some = texts[:: _SHARE_FOR_SLOW_OPTIONS.get(name, 1)]
            some = [f"From: me\n\n{text}" for text in some] if name == "message frames" else some
            peer = _seconds(partial(theirs.fit_transform, some), repeats)
            own = _seconds(
                partial(TextVectorizer(preset="sklearn", **ours).fit_transform, some), repeats
            )
            ratios.append(f"{peer / own:.1f}")
        yield [name, *ratios]


def library_table(bench: Bench, repeats: int) -> Table:
    yield ["Work", "scikit-learn", "Ours", "Ratio"]
    yield ["---", "--:", "--:", "--:"]
    reviews = bench.texts("imdb")[0]
    vectorizers = (TfidfVectorizer(), TextVectorizer(preset="sklearn"))
    peer, own = (_seconds(partial(v.fit_transform, reviews), repeats) for v in vectorizers)
    yield [
        "`fit_transform` on imdb, the same output",
        f"{peer:.2f} s",
        f"{own:.2f} s",
        f"**{peer / own:.1f}**",
    ]

    (texts, labels), (unseen, _) = bench.texts("sms"), bench.texts("sms", "test")
    pipeline = make_pipeline(TfidfVectorizer(), MultinomialNB()).fit(texts, labels)
    run = bowspark.train(texts, labels=labels, holdout=0)

    def each_text(model: Any) -> float:
        start = time.perf_counter()
        for text in unseen:
            model.predict([text])
        return (time.perf_counter() - start) / len(unseen) * 1e6

    peer = statistics.median(each_text(pipeline) for _ in range(repeats))
    own = statistics.median(each_text(run.model) for _ in range(repeats))  # Loaded anew each time.
    yield [
        "`predict` of one unseen SMS",
        f"{peer:.0f} µs",
        f"{own:.0f} µs",
        f"**{peer / own:.1f}**",
    ]


def scoring_table(bench: Bench, repeats: int) -> Table:
    """Score unseen texts on one thread. Each side's time includes its lowering and splitting."""
    import fasttext

    yield ["Texts", "Call", "fastText, µs a text", "Ours, µs a text", "Ratio"]
    yield ["---", "---", "--:", "--:", "--:"]
    for name in ("20newsgroups", "imdb", "sms"):
        (texts, labels), (unseen, _) = bench.texts(name), bench.texts(name, "test")
        run = bowspark.train(texts, labels=labels, holdout=0)
        measure(bench.fasttext("default", bench.corpus(name) / "train.parquet", zeroed=True))
        peer = _FastText(fasttext.load_model(str(bench.work / "peer/model.bin")))
        for call, lists in (("One list", [unseen]), ("One by one", [[text] for text in unseen])):
            with mock.patch.object(in_memory, "_THREADS", 1):
                theirs, ours = (
                    _seconds(partial(_predict_each, model, lists), repeats) / len(unseen) * 1e6
                    for model in (peer, run.model)
                )
            yield [name, call, f"{theirs:.0f}", f"{ours:.0f}", f"**{theirs / ours:.2f}**"]


def _predict_each(model: Any, lists: list[list[str]]) -> None:
    model = copy.copy(model)  # A copy of ours has forgotten the words of earlier texts.
    for texts in lists:
        model.predict(texts)


@dataclass(frozen=True)
class _FastText:
    model: Any

    def predict(self, texts: list[str]) -> Any:
        """Lower the texts and drop their marks, as was done for training, and predict."""
        return self.model.predict(
            [t.lower().encode().translate(_WITHOUT_MARKS).decode() for t in texts]
        )
