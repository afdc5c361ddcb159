"""Many nights of a rolling window, with late, corrected, moved and erased rows."""

import datetime
import random
import shutil
from itertools import count
from statistics import mean

import pytest

from bowspark import load
from tests.calling import ROOT, sets
from tests.lakes import assert_same_run, current, made_up_rows, read, write

FIRST_DAY = datetime.date(2026, 1, 1)
WINDOW_DAYS, RETAINED_DAYS, KEPT_RUNS = 10, 14, 3


class Lake:
    """A lake that lives on, and the plain record of what it holds."""

    def __init__(self, folder, window):
        self.folder, self.window, self.files = folder, window, {}
        self.rng, self.numbers = random.Random(0), count()

    def live_through(self, night):
        """Make one day's changes, and give the files that were written."""
        self.night, self.written = night, set()
        self.add(night, 40)
        if night % 2:
            self.add(self.day_of(self.pick(self.window)), 5)
        if night % 3 == 1:
            file = self.pick(self.window)
            first, *rest = self.files[file]
            self.save(file, [self.new_rows(1)[0] | {"id": first["id"]}, *rest])
        if night % 4 == 2:  # Erased, from the window or from before it.
            self.take_a_row(self.pick(RETAINED_DAYS))
        if night % 5 == 3:  # An update moves the oldest row that there is to today.
            self.save(self.new_file(night), self.take_a_row(min(self.files, key=self.day_of)))
        if night % 7 == 4:
            self.compact(self.day_of(self.pick(RETAINED_DAYS)))
        for file in [file for file in self.files if self.day_of(file) <= night - RETAINED_DAYS]:
            del self.files[file]
            shutil.rmtree(file.parent, ignore_errors=True)
        return self.written & self.files.keys()

    def new_rows(self, how_many):
        rows = made_up_rows(how_many, seed=next(self.numbers))
        # Each night has words of its own, which must leave the model and the cache with it.
        return [
            row | {"text": f"{row['text']} news{self.night}x{n % 9}"} for n, row in enumerate(rows)
        ]

    def new_file(self, day):
        folder = self.folder / f"day={FIRST_DAY + datetime.timedelta(day)}"
        return folder / f"part-{next(self.numbers):04}.parquet"

    def day_of(self, file):
        return (datetime.date.fromisoformat(file.parent.name[4:]) - FIRST_DAY).days

    def is_in_window(self, file):
        return self.day_of(file) > self.night - self.window

    def pick(self, days):
        return self.rng.choice([f for f in self.files if self.day_of(f) > self.night - days])

    def add(self, day, how_many):
        self.save(self.new_file(day), self.new_rows(how_many))

    def save(self, file, rows):
        if rows:
            self.files[write(file, rows)] = rows
            self.written.add(file)
        else:
            del self.files[file]
            file.unlink()

    def take_a_row(self, file):
        rows = self.files[file]
        self.save(file, rows[1:])
        return rows[:1]

    def compact(self, day):
        old = [file for file in self.files if self.day_of(file) == day]
        self.save(self.new_file(day), [row for file in old for row in self.files[file]])
        for file in old:
            self.save(file, [])


def disk_use(folder):
    sizes = [file.stat().st_size for file in folder.rglob("*") if file.is_file()]
    return {
        "bytes": sum(sizes),
        "files": len(sizes),
        "folders": len(list(folder.rglob("*"))) - len(sizes),
    }


def live_through(nights, window, nightly, embedded, tmp_path, monkeypatch):
    """Run the commands of docs/nightly.md each night, check them, and list the disk use."""
    lake, models, out = Lake(tmp_path / "lake", window), tmp_path / "models", tmp_path / "out"
    shared = ("--config", ROOT / "conf/nightly.toml", "--where", f"day > today - {window}")
    # The models of so few rows differ by chance, and the gates have tests of their own.
    training = (*shared, "--max-drop", 1, *sets(runs__keep=KEPT_RUNS, gate__max_class_drop=1))
    expected, used = {}, []
    for night in range(nights):
        today = FIRST_DAY + datetime.timedelta(night)
        monkeypatch.setattr("bowspark.pipeline.job.today", lambda today=today: today)
        written = list(filter(lake.is_in_window, lake.live_through(night)))

        trained = nightly.train(lake.folder, models, *training)
        assert (trained["published"], trained["files"]["read"]) == (True, len(written))
        embedded.train(lake.folder, tmp_path / "fresh", *training, *sets(report__enabled="false"))
        assert_same_run(models, tmp_path / "fresh")
        shutil.rmtree(tmp_path / "fresh")

        result = nightly.json(
            "predict", models, lake.folder, "--out", out, *shared, "--drop-missing"
        )
        new = [row for file in written for row in lake.files[file]]
        assert (result["rows"]["read"], result["rows_missing"]) == (len(new), 0)
        labels = load(models).predict([row["text"] for row in new])
        for row, label in zip(new, labels, strict=True):
            expected[row["id"]] = (label, current(models).name)
        live = [(r["id"], file.parent.name) for file, rows in lake.files.items() for r in rows]
        found = [(r["id"], r["folder"], r["prediction"], r["model_run"]) for r in read(out)]
        assert found == sorted((*place, *expected[place[0]]) for place in live), night
        used.append(
            {
                "counts": disk_use(models / "counts"),
                "models": disk_use(models),
                "out": disk_use(out),
            }
        )
    return used


@pytest.mark.slow
def test_sixty_nights(embedded, tmp_path, monkeypatch):
    used = live_through(60, WINDOW_DAYS, embedded, embedded, tmp_path, monkeypatch)
    for place, units in used[0].items():
        for unit in units:
            # Means, since small packs pile up and are merged. Steady growth would give 5 to 3.
            earlier, later = (mean(n[place][unit] for n in own) for own in (used[20:40], used[40:]))
            assert later <= 1.15 * earlier, (place, unit)
    runs = list((tmp_path / "models/runs").iterdir())
    assert (len(runs), [(run / "vectors").exists() for run in runs].count(True)) == (KEPT_RUNS, 1)


@pytest.mark.slow
def test_a_few_nights_on_spark(on_spark, embedded, tmp_path, monkeypatch):
    live_through(4, 2, on_spark, embedded, tmp_path, monkeypatch)
