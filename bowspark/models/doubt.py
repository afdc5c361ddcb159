"""Measure how much each row's label is in doubt, from the scores of a model that never saw it."""

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Mask
from bowspark.models.multilabel.decision import sigmoid


def doubts(log_odds: Floats, targets: csr_matrix, is_labelled: Mask) -> Floats:
    """Give each row a doubt from 0 to 1, where a row has one label or none.

    For a labelled row it is the chance of the strongest rival, were the choice between that and the
    label alone. For another it is the odds of the second class against the first, so it is highest
    where the model cannot choose (margin sampling).
    """
    if log_odds.shape[1] < 2:
        return np.zeros(len(log_odds))
    rows, classes = np.arange(len(log_odds)), log_odds.argmax(axis=1)
    classes[is_labelled] = targets.indices
    rivals = log_odds.copy()
    rivals[rows, classes] = -np.inf
    lead = log_odds[rows, classes] - rivals.max(axis=1)
    return np.where(is_labelled, sigmoid(-lead), np.exp(-abs(lead)))


def multilabel_doubts(
    log_odds: Floats, thresholds: tuple[float, ...], targets: csr_matrix, is_labelled: Mask
) -> Floats:
    """Give each row the doubt of its most doubtful label, where each is a choice of yes or no."""
    cut_offs = np.clip(thresholds, 1e-9, 1 - 1e-9)
    leads = log_odds - np.log(cut_offs / (1 - cut_offs))
    against = np.where(targets.toarray() > 0, -leads, leads).max(axis=1)
    return np.where(is_labelled, sigmoid(against), np.exp(-abs(leads).min(axis=1)))
