import random
from collections import Counter

import pytest
from scipy.stats import chi2_contingency

import bowspark as library
from tests.lakes import TOPICS, made_up_rows, write, write_days


def test_keyness_is_scipys_log_likelihood_ratio(bowspark, tmp_path):
    rng, rows = random.Random(1), made_up_rows(300)
    for row in rows:
        row["text"] += " said" * 4
        row["label"] = row["label"] if rng.random() < 0.9 else None
    lake = write_days(tmp_path / "lake", rows)
    counts = {label: Counter() for label in [*TOPICS, None]}
    for row in rows:
        counts[row["label"]].update(
            library.tokens(row["text"], language="english", stop_words="long")
        )
    overall = sum(counts.values(), Counter())

    def keyness(term, own):
        rest = overall - own
        table = [[c[term], c.total() - c[term]] for c in (own, rest)]
        size = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
        return size if own[term] / own.total() > rest[term] / rest.total() else 0

    found = bowspark.json("terms", lake, "--by", "label", "--distinctive", "--top", 4)
    for label, own in counts.items():
        ours = [row for row in found if row["group"] == label]
        best = sorted((keyness(term, own) for term in own), reverse=True)[:4]
        assert [row["keyness"] for row in ours] == pytest.approx(best)
        assert [keyness(row["term"], own) for row in ours] == pytest.approx(best)
        assert not label or {row["word"] for row in ours} <= set(TOPICS[label].split())


def test_distinctive_terms_in_each_form(embedded, tmp_path):
    data = write(tmp_path / "d.parquet", text=["said said tea", "said said figs"], kind=["x", "y"])
    asked = ("terms", data, "--by", "kind", "--distinctive", "--format")
    assert embedded.call(*asked, "csv").out.splitlines() == [
        "group,word,term,term_count,doc_count,keyness",
        "x,tea,tea,1,1,1.6",
        "y,figs,fig,1,1,1.6",
    ]
    for form in ("table", "chart"):
        shown = embedded.call(*asked, form).out
        assert "keyness" in shown
        assert "said" not in shown
    assert [t.word for t in library.terms(data, by="kind", distinctive=True)] == ["tea", "figs"]


def test_distinctive_terms_need_groups(embedded, tmp_path):
    data = write(tmp_path / "d.parquet", text=["tea", "figs"], kind=["x", "x"])
    assert "--by" in embedded.refusal("terms", data, "--distinctive")
    assert "nothing to compare" in embedded.refusal("terms", data, "--by", "kind", "--distinctive")
