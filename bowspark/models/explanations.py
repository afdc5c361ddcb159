"""Say why a model says what it says, and find its most confident mistakes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Ints
from bowspark.features.counts import count_terms
from bowspark.features.documents import CountedDocuments
from bowspark.features.vectorizer import Vectorizer
from bowspark.features.word_parts import (
    are_readable,
    as_marked_part,
    has_only_parts,
    parts_in_text,
    terms_of_words,
)
from bowspark.models.classifier import Classifier
from bowspark.models.linear import Contributions
from bowspark.models.multilabel.classifier import MultilabelClassifier
from bowspark.text.decoding import as_texts

_MOST_CELLS_LOOKED_AT = 400_000
_LEAST_TERMS_LOOKED_AT = 5_000
_MOST = 20
_DECIDING_TERMS = 6


@dataclass(frozen=True)
class Word:
    """A term of a text, as people would write it, and what it added to the score."""

    term: str
    word: str
    contribution: float


@dataclass(frozen=True)
class Explanation:
    """One prediction, where `base` and the words' contributions add up to `score`."""

    prediction: Any  # None where the model abstains.
    probability: float  # The probability of the explained label.
    score: float  # Its score.
    base: float  # The part of the score that no word causes.
    words: list[Word]  # Each `word` of the text, with its `term` and its `contribution`.
    explained: Any = None  # The label that the rest is about, even where the model abstains.


@dataclass(frozen=True)
class LabelExplanations:
    """A prediction of several labels. If it has none, `labels` explains the likeliest."""

    prediction: list[Any]
    probability: list[float]
    labels: list[Explanation]  # Each `score` is that label's log odds.


@dataclass(frozen=True)
class ClassWords:
    """The terms that mark one class, the strongest first, and a real word for each."""

    label: Any  # The class.
    terms: list[str]  # The terms, as the vocabulary has them.
    words: list[str]  # The commonest spelling of each.


def explain(text: str, classifier: Classifier, vectorizer: Vectorizer) -> Explanation:
    """Explain the prediction for one text."""
    vector = vectorizer.vectors(count_terms(as_texts([text]), vectorizer.text))
    best = classifier.predict(vector)
    parts = classifier.scorer.contributions(vector, int(best.classes[0]))
    return Explanation(
        prediction=best.answers(classifier.labels)[0].as_py(),
        explained=classifier.labels[best.classes[0]].as_py(),
        probability=float(best.probabilities[0]),
        score=parts.base + float(parts.values.sum()),
        base=parts.base,
        words=_words(text, parts, vectorizer),
    )


def explain_labels(
    text: str, classifier: MultilabelClassifier, vectorizer: Vectorizer
) -> LabelExplanations:
    """Explain each label that one text is given."""
    vector = vectorizer.vectors(count_terms(as_texts([text]), vectorizer.text))
    chosen, explained = classifier.chosen(vector), []
    shown = chosen if len(chosen.classes) else classifier.likeliest(vector, 1)
    for number, share in zip(shown.classes.tolist(), shown.probabilities.tolist(), strict=True):
        label = classifier.labels[number].as_py()
        parts = classifier.scorer.contributions(vector, number)
        score, words = parts.base + float(parts.values.sum()), _words(text, parts, vectorizer)
        given = label if shown is chosen else None
        explained.append(Explanation(given, share, score, parts.base, words, label))
    prediction = classifier.labels.take(chosen.classes).to_pylist()
    return LabelExplanations(prediction, chosen.probabilities.tolist(), explained)


def _words(text: str, parts: Contributions, vectorizer: Vectorizer) -> list[Word]:
    """Name the contributions, the largest first. Character n-grams add up into their words."""
    settings, columns, values = vectorizer.text, parts.columns, parts.values
    vocabulary, words = vectorizer.vocabulary.spelled_as_in(text, settings), []
    if settings.char_ngrams:
        found = parts_in_text(text, settings, vocabulary)
        shares = found.shares[:, columns]
        sums = zip(found.words, (shares @ values).tolist(), shares.getnnz(axis=1), strict=True)
        words = [Word(word, word, total) for word, total, terms in sums if terms]
        is_left = shares.getnnz(axis=0) == 0
        columns, values = columns[is_left], values[is_left]
    seen = count_terms(as_texts([text]), settings).terms if vocabulary.is_hashed else None
    terms = vocabulary.terms.take(columns).to_pylist()
    words += map(Word, terms, vocabulary.words(columns, seen), values.tolist())
    return sorted(words, key=lambda word: -word.contribution)


def class_words(classifier: Classifier, vectorizer: Vectorizer, count: int) -> list[ClassWords]:
    """Find `count` words for each class that favor it and are common enough to matter.

    Rare words have the most one-sided weights, so each weight is scaled by the word's frequency.
    """
    vocabulary = vectorizer.vocabulary
    most = max(_MOST_CELLS_LOOKED_AT // len(classifier.labels), _LEAST_TERMS_LOOKED_AT)
    columns, leanings = _common_words(classifier, vectorizer, most)
    # A word that leans as much to another class marks neither. Labels that can go together may
    # share their words, so there it takes two others.
    rank = 3 if isinstance(classifier, MultilabelClassifier) else 2
    rivals = np.partition(leanings, -rank, axis=1)[:, [-rank]] if leanings.shape[1] >= rank else 0
    rivals = rivals if rank == 2 else np.maximum(rivals, 0)
    marks = (leanings - rivals).T * vocabulary.doc_counts[columns] ** 0.4
    tops = [
        columns[(lead := np.flatnonzero(row > 0))[np.argsort(-row[lead])[:count]]] for row in marks
    ]
    words = iter(shown_words(np.concatenate(tops), vectorizer))
    return [
        ClassWords(label, vocabulary.terms.take(top).to_pylist(), [next(words) for _ in top])
        for label, top in zip(classifier.labels.to_pylist(), tops, strict=True)
    ]


def shown_words(columns: Ints, vectorizer: Vectorizer) -> list[str]:
    """Write the terms of these columns for people to read."""
    words = vectorizer.vocabulary.words(columns)
    if has_only_parts(vectorizer.text) and not vectorizer.vocabulary.is_hashed:
        return list(map(as_marked_part, words))
    return [word.strip() or word for word in words]


def _common_words(classifier: Classifier, vectorizer: Vectorizer, most: int) -> tuple[Ints, Floats]:
    """Choose the columns of the commonest words, and say how far each leans to each class.

    With character n-grams, a word leans as all of its parts do together.
    """
    vocabulary, settings = vectorizer.vocabulary, vectorizer.text
    if settings.char_ngrams and not vocabulary.is_hashed:
        whole = np.flatnonzero(are_readable(vocabulary.terms, settings))
        whole = whole[_largest(vocabulary.doc_counts[whole], most)]
        if has_only_parts(settings) and len(whole):
            return whole, classifier.scorer.leanings(whole)
        words = map(str.strip, vocabulary.words(whole))
        if column_of := dict(zip(words, whole.tolist(), strict=True)):
            parts = vectorizer.weigh(terms_of_words(list(column_of), settings, vocabulary))
            used = np.unique(parts.indices)
            leanings = parts[:, used] @ classifier.scorer.leanings(used)
            return np.array(list(column_of.values())), leanings
    columns = _largest(vocabulary.doc_counts, most)
    return columns, classifier.scorer.leanings(columns)


def _largest(values: Ints, most: int) -> Ints:
    if len(values) <= most:
        return np.arange(len(values))
    return np.sort(np.argpartition(-values, most)[:most])


@dataclass(frozen=True)
class Mistake:
    """One wrong prediction, with the terms that did most to cause it."""

    id: Any
    label: Any
    prediction: Any
    probability: float
    deciding: Ints  # Columns of the vocabulary.
    text_hash: int


@dataclass(frozen=True)
class Mistakes:
    """The most confident wrong predictions so far, as a state that merges."""

    worst: list[Mistake]

    @classmethod
    def of(
        cls,
        documents: CountedDocuments,
        vectors: csr_matrix,
        wrong: Ints,
        classes: Ints,
        probabilities: Floats,
        classifier: Classifier,
        vectorizer: Vectorizer,
    ) -> "Mistakes":
        """Find the most confident mistakes of one batch, and the deciding terms of each.

        The rows `wrong` were given these classes, with these probabilities, and do not have them.
        """
        worst = []
        for n in np.argsort(-probabilities, kind="stable")[:_MOST].tolist():
            row, given = int(wrong[n]), int(classes[n])
            vector = vectors[row]
            parts = classifier.scorer.contributions(vector, given)
            speaks = np.flatnonzero((parts.values > 0) & np.isin(parts.columns, vector.indices))
            terms = vectorizer.vocabulary.terms.take(parts.columns[speaks])
            speaks = speaks[are_readable(terms, vectorizer.text)]
            deciding = parts.columns[speaks[np.argsort(-parts.values[speaks])[:_DECIDING_TERMS]]]
            id, label, text_hash = (
                documents.rows[name][row].as_py() for name in ("id", "label", "text_hash")
            )
            prediction = classifier.labels[given].as_py()
            worst.append(
                Mistake(id, label, prediction, float(probabilities[n]), deciding, text_hash)
            )
        return cls(worst)

    def merge(self, other: "Mistakes") -> "Mistakes":
        ranked = sorted(self.worst + other.worst, key=lambda m: (-m.probability, m.text_hash))
        return Mistakes(ranked[:_MOST])
