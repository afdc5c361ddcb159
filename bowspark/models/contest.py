"""Compare classifiers on the same validation rows, and tell a real lead from noise."""

from dataclasses import dataclass

import numpy as np

from bowspark.arrays import Ints, Mask
from bowspark.models.decision import Decision
from bowspark.models.folds import OutOfFold
from bowspark.models.multilabel.calibration import judge_labels
from bowspark.models.objective import Judgement, Objective, Validation


@dataclass(frozen=True)
class Standing:
    """A classifier's judgement on some validation rows, and which of them it got right."""

    judgement: Judgement
    is_right: Mask

    @classmethod
    def of(cls, objective: Objective, validation: Validation) -> "Standing":
        """Judge the validation by the objective's metric, under the thresholds that suit it."""
        judgement = objective.judge(validation)
        predicted = Decision(offsets=judgement.offsets).classes(validation.scores)
        return cls(judgement, predicted == validation.classes)

    @classmethod
    def of_lists(cls, scored: OutOfFold, metric: str) -> "Standing":
        """Judge the scores of rows with several labels. A row is right if its top label is."""
        is_right = scored.targets.toarray()[np.arange(len(scored)), scored.scores.argmax(axis=1)]
        return cls(judge_labels(scored, metric), is_right > 0)

    @property
    def score(self) -> float:
        """The metric's figure."""
        return self.judgement.score

    def leads(self, other: "Standing", standard_errors: float) -> bool:
        """Tell whether this is ahead of another on the same rows, by that many times the noise.

        Only the rows on which the two differ can make a lead. So the noise of the lead is that of
        a score, scaled from the number of its mistakes to the number of those rows.
        """
        differing = np.count_nonzero(self.is_right != other.is_right)
        mistakes = max(int(np.count_nonzero(~other.is_right)), 1)
        noise = other.judgement.noise * np.sqrt(differing / mistakes)
        return bool(self.score - other.score > standard_errors * noise)


def on_shared_rows(
    first: Validation, first_hashes: Ints, second: Validation, second_hashes: Ints
) -> tuple[Validation, Validation]:
    """Cut two validations down to the rows that both have, in one order and with one weight."""
    # A text may occur under several labels.
    first_keys = first_hashes + first.classes.astype(np.uint64)
    second_keys = second_hashes + second.classes.astype(np.uint64)
    _, in_first, in_second = np.intersect1d(first_keys, second_keys, return_indices=True)
    classes = first.classes[in_first]
    # A row is in both as often as in the sample that takes its class less often.
    own = first.row_weights()[in_first]
    shared = np.bincount(classes, own, first.scores.shape[1])
    represented = np.bincount(first.classes, first.row_weights(), len(shared))
    weights = own * represented[classes] / shared[classes]
    return (
        Validation(first.scores[in_first], classes, weights),
        Validation(second.scores[in_second], classes, weights),
    )
