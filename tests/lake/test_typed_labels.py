"""Labels as people type them, and as Hugging Face stores them."""

import csv
import json
import random
import unicodedata
from collections import Counter
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bowspark as library
from tests.calling import sets
from tests.lakes import assert_same_run, made_up_rows, read, vectors, write

EXACT = sets(input__exact_labels="true")
ROWS = made_up_rows(240)
NUMBERS = {"cooking": 0, "sailing": 1, "weather": 2}
COMPOSED, DECOMPOSED = (unicodedata.normalize(form, "café") for form in ("NFC", "NFD"))


def typed(file, labels, rows=ROWS):
    """Write a CSV or a JSON Lines file with these labels."""
    pairs = [(row["text"], label) for row, label in zip(rows, labels, strict=False)]
    file.parent.mkdir(exist_ok=True)
    with file.open("w", encoding="utf-8", newline="") as stream:
        if file.suffix == ".csv":
            csv.writer(stream).writerows([("text", "label"), *pairs])
        else:
            stream.writelines(json.dumps({"text": t, "label": x}) + "\n" for t, x in pairs)
    return file


def with_class_labels(file, numbers, names, rows=ROWS):
    """Write a file with the metadata of the `datasets` library."""
    feature = {"names": names, "_type": "ClassLabel"}
    if isinstance(numbers[0], list):
        feature = {"feature": feature, "_type": "List"}
    features = {"text": {"dtype": "string", "_type": "Value"}, "label": feature}
    table = pa.table({"text": [row["text"] for row in rows[: len(numbers)]], "label": numbers})
    table = table.replace_schema_metadata(
        {"huggingface": json.dumps({"info": {"features": features}})}
    )
    file.parent.mkdir(exist_ok=True)
    if file.suffix == ".parquet":
        pq.write_table(table, file)
    else:
        with pa.ipc.new_stream(file, table.schema) as writer:
            writer.write_table(table)
    return file


def test_markers_among_numbers_are_unlabelled(bowspark, embedded, tmp_path, out):
    markers = ["NA", "\\N", "NULL", "nan", "#N/A"]
    data = typed(tmp_path / "lake/a.csv", [*markers, "", *[0, 1] * 30])
    typed(tmp_path / "lake/b.csv", ["NA", "NA"])
    result = bowspark.train(tmp_path / "lake", out, "--test", data)
    assert result["labels"] == [0, 1]
    assert (result["rows"]["unlabelled"], result["test_rows"]["unlabelled"]) == (8, 6)
    assert result["irregular"] == {"missing_label": 7 + 5}
    evaluated = embedded.json("evaluate", out, tmp_path / "lake")
    assert (evaluated["metrics"]["rows"], evaluated["irregular"]) == (60, {"missing_label": 7})


def test_markers_among_numbers_in_json(bowspark, tmp_path, out):
    lake = typed(tmp_path / "lake/mixed.jsonl", ["NA", "", None, *[0, 1] * 20]).parent
    typed(lake / "numbers.jsonl", [0, 1])
    typed(lake / "markers.jsonl", ["NA", "NA"])
    result = bowspark.train(lake, out)
    assert (result["labels"], result["irregular"]) == ([0, 1], {"missing_label": 3})


@pytest.mark.parametrize(
    ("labels", "expected"),
    [
        (["N/A", True, False], {None, True, False}),
        (["NA", 0.5, 2], {None, 0.5, 2}),
        ([*[0, 1] * 10_000, "NA"], {None, 0, 1}),
        ([*["NA"] * 20_000, 0, 1], {None, 0, 1}),
        (["NA", *[0, 1] * 10_000, "many"], {"NA", "0", "1", "many"}),
        (["NA", "NA"], {"NA"}),
    ],
)
def test_ingest_finds_markers_anywhere_in_json(embedded, tmp_path, out, labels, expected):
    embedded.json("ingest", typed(tmp_path / "a.jsonl", labels, ROWS * 90), "--out", out)
    assert {row["label"] for row in read(out)} == expected


def test_markers_that_are_classes(bowspark, embedded, tmp_path, out):
    data = typed(tmp_path / "a.csv", ["\\N", "#N/A", "NULL", *["NA", "EU", "APAC", "None"] * 15])
    result = bowspark.train(data, out)
    assert (result["labels"], result["rows"]["unlabelled"]) == (["APAC", "EU", "NA", "None"], 3)
    only_na = embedded.json("evaluate", out, typed(tmp_path / "b.csv", ["NA"] * 5))
    assert only_na["metrics"]["rows"] == 5


def test_a_marker_that_is_a_class_of_the_model_is_measured(embedded, tmp_path, out):
    data = typed(tmp_path / "children.csv", ["None", 1, 2, "many"] * 20)
    test = typed(tmp_path / "test.csv", ["None", 1, 2] * 5)
    tested = embedded.train(data, out, "--test", test)["metrics"]
    assert (tested["rows"], tested["unseen_labels"]) == (15, [])
    assert embedded.json("evaluate", out, test)["metrics"] == tested


def test_markers_in_other_places(embedded, tmp_path, out):
    def train(name, labels, *options):
        rows = ROWS * (len(labels) // len(ROWS) + 1)
        result = embedded.train(typed(tmp_path / name, labels, rows), out / name, *options)
        return result["labels"], result["irregular"].get("missing_label")

    assert train("late.csv", [*[0, 1] * 10_000, "N/A"]) == ([0, 1], 1)
    assert train("late.jsonl", [*[0, 1] * 10_000, "N/A"])[1] == 1
    assert train("early.jsonl", ["NA", *[0, 1] * 20])[1] == 1
    assert train("halves.csv", ["NA", *[0.5, 1.5] * 20]) == (["0.5", "1.5"], 1)
    assert train("truth.csv", ["null", *["TRUE", "False"] * 20]) == ([False, True], 1)
    assert train("exact.csv", ["NA", 0, 1] * 20, *EXACT) == (["0", "1", "NA"], None)
    assert (
        "marker such as NA"
        in embedded.call("evaluate", out / "late.csv", tmp_path / "late.csv").out
    )
    assert "none has a label" in embedded.refusal(
        "evaluate", out / "late.csv", typed(tmp_path / "only.csv", ["NA", "NA"])
    )
    embedded.json("ingest", tmp_path / "truth.csv", "--out", tmp_path / "lake")
    assert Counter(row["label"] for row in read(tmp_path / "lake")) == {
        None: 1,
        True: 20,
        False: 20,
    }


def test_spellings_are_one_class(bowspark, embedded, tmp_path, out):
    spellings = {
        "cooking": [COMPOSED] * 3 + [DECOMPOSED],
        "sailing": ["billing"] * 3 + ["Billing", " billing ", "ｂｉｌｌｉｎｇ"],
        "weather": ["Weather"],
    }
    rng = random.Random(0)
    messy = [rng.choice(spellings[row["label"]]) for row in ROWS]
    data = typed(tmp_path / "data/a.csv", [spellings[row["label"]][0] for row in ROWS])
    tidy = embedded.train(data, tmp_path / "tidy")
    tidy_test = embedded.json("evaluate", tmp_path / "tidy", data)["metrics"]
    typed(data, messy)

    result = bowspark.train(data, out)
    assert result["labels"] == ["Weather", "billing", COMPOSED]
    assert result["metrics"] == tidy["metrics"]
    assert_same_run(out, tmp_path / "tidy")
    note = next(note for note in result["notes"] if "input.exact_labels=true" in note)
    assert "'billing' (also 'Billing', 'ｂｉｌｌｉｎｇ')" in note

    shouted = typed(tmp_path / "t.jsonl", [f" {label.upper()}" for label in messy])
    evaluated = bowspark.json("evaluate", out, shouted)
    assert (evaluated["metrics"], evaluated["irregular"]) == (tidy_test, {"respelled_label": 240})
    tested = embedded.train(data, tmp_path / "tested", "--test", shouted)["metrics"]
    assert (tested["unseen_labels"], len(tested["per_class"])) == ([], 3)

    assert len(embedded.train(data, tmp_path / "exact", *EXACT)["labels"]) == 6
    assert embedded.json("evaluate", out, shouted, *EXACT)["metrics"]["accuracy"] == 0


def test_a_new_file_changes_the_commonest_spelling(bowspark, embedded, tmp_path, out):
    lake, gated = tmp_path / "lake", ["--max-drop", 0.1, *sets(gate__max_class_drop=0.2)]
    typed(lake / "a.csv", [row["label"] for row in ROWS])
    assert embedded.train(lake, out)["labels"] == list(NUMBERS)
    more = made_up_rows(400, seed=1)
    typed(lake / "b.jsonl", [row["label"].title() for row in more], more)
    result = bowspark.train(lake, out, *gated)
    assert result["labels"] == ["Cooking", "Sailing", "Weather"]
    assert result["files"] == {"read": 1, "reused": 1}
    assert (result["new_classes"], result["vanished_classes"]) == ([], [])
    assert "'cooking' is now 'Cooking', 'sailing' is now 'Sailing'" in result["notes"][-1]
    embedded.train(lake, tmp_path / "fresh")
    assert_same_run(out, tmp_path / "fresh")
    (lake / "b.jsonl").unlink()
    assert embedded.train(lake, out, *sets(gate__max_row_loss=1))["labels"] == list(NUMBERS)


def test_a_stored_model_keeps_its_look_alike_classes(embedded, tmp_path, out):
    labels = ["spam", "Spam", "spam", "ham"] * 50
    data = typed(tmp_path / "d.csv", labels)
    embedded.train(data, out, *EXACT)
    metrics = embedded.json("evaluate", out, typed(tmp_path / "t.csv", ["SPAM", "HAM", *labels]))
    supports = {c["label"]: c["support"] for c in metrics["metrics"]["per_class"]}
    assert supports == {"spam": 100, "Spam": 50, "ham": 51, "SPAM": 1}
    joined = embedded.train(data, out)  # No row is lost, so the gate passes.
    assert (joined["labels"], joined["vanished_classes"]) == (["ham", "spam"], ["Spam"])


def test_labels_that_a_program_stored_are_exact_unless_asked(embedded, tmp_path, out):
    labels = ["b", "B", "b", "NULL"] * 60
    data = write(tmp_path / "d.parquet", text=[row["text"] for row in ROWS], label=labels)
    result = embedded.train(data, out)
    assert result["labels"] == ["B", "NULL", "b"]
    assert any("input.exact_labels=false" in note for note in result["notes"])
    assert library.train(data, exact_labels=False).labels == ["b"]


def test_lists_and_tuning(embedded, tmp_path, out):
    rng = random.Random(0)
    cells = [";".join(rng.choice([x, x, x.upper()]) for x in [row["label"]] * 2) for row in ROWS]
    data = typed(tmp_path / "d.csv", ["\\N", "cooking;Sailing", *cells[2:]])
    result = embedded.train(data, out, "--label-separator", ";")
    assert (result["labels"], result["rows"]["unlabelled"]) == (list(NUMBERS), 1)
    assert max(len(row["label"] or ()) for row in vectors(out)) == 2

    def leaderboard(name, labels):
        options = ("--tune", *sets(tune__seconds=1))
        return embedded.train(typed(data, labels), tmp_path / name, *options)["leaderboard"]

    messy = leaderboard("messy", [cell.partition(";")[0] for cell in cells])
    assert messy == leaderboard("tidy", [row["label"] for row in ROWS])


@pytest.mark.parametrize("seed", range(5))
def test_any_mix_of_spellings_and_files_gives_the_commonest(tmp_path, seed):
    rng = random.Random(seed)
    forms = [str.lower, str.upper, str.title]
    labels = [rng.choices(forms, [seed + 1, 3, 2])[0](row["label"]) for row in ROWS]
    cuts = [0, *sorted(rng.sample(range(1, len(ROWS)), 3)), len(ROWS)]
    for n in range(4):
        part = slice(cuts[n], cuts[n + 1])
        typed(tmp_path / f"lake/{n}{rng.choice(['.csv', '.jsonl'])}", labels[part], ROWS[part])
    ranked = sorted(set(labels), key=lambda label: (-labels.count(label), label))
    chosen = {label.lower(): label for label in reversed(ranked)}
    found = library.train(tmp_path / "lake").vectors().rows["label"].to_pylist()
    assert Counter(found) == Counter(chosen[label.lower()] for label in labels)


def test_class_labels_are_read_by_their_names(bowspark, embedded, tmp_path, out):
    numbers, names = [NUMBERS[row["label"]] for row in ROWS], list(NUMBERS)
    with_class_labels(tmp_path / "hub/train.parquet", numbers, names)
    with_class_labels(tmp_path / "hub/test.parquet", [-1] * 10, names, made_up_rows(10, seed=1))
    result = bowspark.train(tmp_path / "hub", out)
    assert (result["labels"], result["rows"]["unlabelled"]) == (names, 10)
    assert result["metrics"] == metrics_of_plain_labels(embedded, tmp_path)
    by_label = embedded.json("terms", tmp_path / "hub", "--by", "label", "--top", 1)
    assert [term["group"] for term in by_label] == [*names, None]


def metrics_of_plain_labels(embedded, tmp_path):
    return embedded.train(write(tmp_path / "plain.parquet", ROWS), tmp_path / "plain")["metrics"]


def test_class_numbers_and_names_meet(embedded, tmp_path, out):
    numbers, names = [NUMBERS[row["label"]] for row in ROWS], list(NUMBERS)
    hub = with_class_labels(tmp_path / "lake/a.parquet", numbers, names)
    bare = typed(tmp_path / "bare.csv", numbers)
    expected = embedded.train(hub, out, "--test", bare)["metrics"]["accuracy"]
    assert expected > 0.8
    small = Path(library.export_model(out, tmp_path / "small"))
    assert embedded.train(hub, tmp_path / "numbered", *EXACT, "--holdout", 0)["labels"] == [0, 1, 2]
    for model, data in ((out, bare), (small, bare), (tmp_path / "numbered", hub)):
        assert embedded.json("evaluate", model, data)["metrics"]["accuracy"] == expected

    def labels():
        return Counter(library.vectorize(hub.parent).vectors().rows["label"].to_pylist())

    twice = Counter(row["label"] for row in ROWS * 2)
    write(hub.with_name("b.parquet"), text=[row["text"] for row in ROWS], label=numbers)
    assert labels() == twice
    with_class_labels(hub.with_name("c.parquet"), [2 - n for n in numbers], names[::-1])
    assert "different ways" in embedded.refusal("train", hub.parent, "--out", out)
    hub.with_name("b.parquet").unlink()
    assert labels() == twice
    with_class_labels(hub, [0, 1, 3], names)
    assert "a.parquet: it has the class number 3" in embedded.refusal("train", hub, "--out", out)


def test_a_list_of_class_labels_in_an_arrow_file(embedded, tmp_path, out):
    data = with_class_labels(tmp_path / "d.arrow", [[0], [1, 0], [], [1]] * 30, ["joy", "anger"])
    assert embedded.train(data, out)["labels"] == ["anger", "joy"]


def test_the_summary_names_the_setting_for_html(bowspark, embedded, tmp_path, out):
    def hints(texts, *options, on=embedded):
        data = write(tmp_path / "d.parquet", text=texts, label=[row["label"] for row in ROWS])
        return [n for n in on.train(data, out, *options)["notes"] if "text.strip=html" in n]

    marked_up = [f"{row['text']}<br /><br />it&#39;s" for row in ROWS]
    (hint,) = hints(marked_up, on=bowspark)
    assert "'br' is in 100%" in hint
    assert "text.strip=html" in embedded.call("terms", tmp_path / "d.parquet").err
    assert not hints(marked_up, *sets(text__strip="html"))
    assert not hints([f"{row['text']} quoted a quote" for row in ROWS])
    assert not hints([f"{row['text']} a loud amp" for row in ROWS])
    assert hints([f"{row['text']} &lt;b&gt;" for row in ROWS])
