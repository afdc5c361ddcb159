"""`runs.keep_vectors`: which runs hold vectors, and what the others can still do."""

from pathlib import Path

import pytest

from bowspark.lake.leases import leased
from bowspark.lake.runs.store import RunStore
from bowspark.lake.storage import ArrowLocation, arrow_location
from tests.calling import sets
from tests.lakes import current, vectors

HELD_BACK = ("--min-accuracy", 1)


@pytest.fixture
def train(embedded, lake, out):
    def call(night, *options, keep=1, status=0):
        settings = sets(model__smoothing=night, runs__keep_vectors=keep)
        return embedded.train(lake, out, *settings, *options, status=status)

    return call


def holders(out):
    return sorted(str(folder.parent) for folder in out.glob("runs/*/vectors"))


def test_the_published_run_and_the_newest_good_ones_hold_vectors(train, out):
    runs = [train(night, keep=2)["run"] for night in (1, 2, 3)]
    assert holders(out) == runs[1:]
    train(4, *HELD_BACK, keep=2, status=3)
    assert holders(out) == runs[1:]
    assert not train(3)["changed"]
    assert holders(out) == runs[2:]


def test_a_run_without_its_vectors_predicts_and_says_where_they_went(train, embedded, lake, out):
    old, _ = train(1)["run"], train(2)
    assert embedded.json("predict", old, lake, "--out", out.parent / "predicted")
    assert "runs.keep_vectors" in embedded.refusal("search", old, "sail")
    assert "runs.keep_vectors" in embedded.refusal("export", old, out.parent / "all.npz")


def test_a_held_back_run_is_made_again_only_to_be_published(train, out):
    first = train(1)["run"]
    held = train(2, *HELD_BACK, status=3)["run"]
    assert train(2, *HELD_BACK, status=3)["run"] == held
    assert holders(out) == [first]
    accepted = train(2)
    assert accepted["published"]
    assert holders(out) == [accepted["run"]] != [held]


def test_a_rollback_needs_no_vectors_and_its_release_brings_them_back(train, embedded, out):
    first, _ = train(1)["run"], train(2)
    embedded.json("runs", out, "use", first)
    assert not train(1)["changed"]
    waiting = train(3)["run"]
    assert (train(3)["run"], str(current(out)), holders(out)) == (waiting, first, [])
    embedded.json("runs", out, "release")
    assert train(1)["changed"]
    assert vectors(out)


def test_a_pinned_run_keeps_its_vectors(train, embedded, out):
    first = train(1)["run"]
    embedded.json("runs", out, "use", first)
    train(2)
    assert holders(out) == [first]


def test_a_live_run_keeps_its_vectors(train, out):
    first = Path(train(1)["run"])
    with leased(arrow_location(str(out))) as lease:
        rival = out / "_leases" / first.name
        rival.write_bytes((out / "_leases" / lease.run).read_bytes())
        second = train(2)["run"]
        assert holders(out) == [str(first), second]
        rival.unlink()
    train(2)
    assert holders(out) == [second]


def test_an_interrupted_deletion_is_finished_and_is_no_damage(train, embedded, out, monkeypatch):
    first = Path(train(1, keep=2)["run"])
    train(2, keep=2)

    def stop_halfway(folder):
        next(Path(folder.path).rglob("*.parquet")).unlink()
        raise KeyboardInterrupt

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(ArrowLocation, "delete", stop_halfway)
        RunStore(arrow_location(str(out))).open(first.name).delete_vectors()
    assert "runs.keep_vectors" in embedded.refusal("search", first, "sail")
    assert holders(out) != [train(2, keep=2)["run"]] == holders(out)
