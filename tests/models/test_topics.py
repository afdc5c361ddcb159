"""Our LDA finds the topics and the mixes that scikit-learn's does."""

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from sklearn.decomposition import LatentDirichletAllocation

from bowspark.models.lda import fit_topics, topic_mixes


@pytest.mark.parametrize("method", ["online", "batch"])
def test_topics_and_mixes_equal_scikit_learns(method):
    random = np.random.default_rng(0)
    rates = random.dirichlet([0.3] * 3, 300) @ random.dirichlet([0.1] * 60, 3) * 20
    rates[[0, 150, -1]] = rates[:, 7] = 0  # Empty documents, and a term that none has.
    counts = csr_matrix(random.poisson(rates).astype(float))
    theirs = LatentDirichletAllocation(
        3, learning_method=method, max_iter=2, batch_size=256, random_state=5
    ).fit(counts)

    weights = fit_topics(counts, 3, 2, 5, online=method == "online")
    np.testing.assert_allclose(weights, theirs.components_, rtol=1e-5)
    np.testing.assert_allclose(topic_mixes(weights, counts), theirs.transform(counts), atol=1e-5)
    assert topic_mixes(weights, counts[:0]).shape == (0, 3)
