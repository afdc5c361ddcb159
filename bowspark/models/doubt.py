"""Measure how much each row's label is in doubt, from the scores of a model that never saw it."""

import numpy as np
from scipy.sparse import csr_matrix

from bowspark.arrays import Floats, Mask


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
    return np.where(is_labelled, _chance(-lead), np.exp(-abs(lead)))


def _chance(log_odds: Floats) -> Floats:
    return np.exp(-np.logaddexp(0, -log_odds))
