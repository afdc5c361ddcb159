"""One corpus, saved in every way that people save it, gives one model."""

import csv
import gzip
import io
import json
import resource

import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from bowspark import load
from bowspark.lake.inputs.formats import text_files
from bowspark.lake.inputs.formats.delimited import DelimitedLayout
from bowspark.settings import InputSettings
from tests.calling import COMMAND, process, sets
from tests.lakes import assert_close, current, made_up_rows, read, terms, vectors, write

ROWS = [{"text": r["text"], "label": r["label"]} for r in made_up_rows(40)]
ROWS += [
    {"text": '"Quoted" tides, said; £5 | the keel', "label": "sailing"},
    {"text": '"an open quote in the fog', "label": "weather"},
    {"text": "NA", "label": "cooking"},
    {"text": "null", "label": "cooking"},
]
PAIRS = [[row["label"], row["text"]] for row in ROWS]
ALL = ("--holdout", 0, *sets(model__classifier="multinomial", model__smoothing=1))


def delimited(rows=PAIRS, header=("label", "text"), **options):
    content = io.StringIO()
    csv.writer(content, **{"lineterminator": "\n"} | options).writerows(
        [*filter(None, [header]), *rows]
    )
    return content.getvalue()


def workbook(sheets):
    book, content = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(content)
    return content.getvalue()


BARE_TSV = "".join(f"{label}\t{text}\n" for label, text in PAIRS)
JSON_LINES = "".join(json.dumps(row) + "\n" for row in ROWS)
FORMS = {
    "plain.csv": delimited(),
    "no_extension": delimited(),
    "semicolons.csv": "sep=;\n" + delimited(delimiter=";"),
    "pipes.txt": delimited(delimiter="|"),
    "all_quoted.CSV": delimited(quoting=csv.QUOTE_ALL, lineterminator="\r\n"),
    "old_mac.csv": delimited(lineterminator="\r"),
    "from_spark.csv": delimited(quoting=csv.QUOTE_ALL, doublequote=False, escapechar="\\"),
    "mark.csv": delimited().encode("utf-8-sig"),
    "unicode.txt": delimited(delimiter="\t", lineterminator="\r\n").encode("utf-16"),
    "titled.csv": "My export,\nMade on:,Monday\n,\n"
    + delimited(header=(" Label ", "TEXT"))
    + "\n,\n \n",
    "twice.csv": delimited(PAIRS[:20]) + "\n" + delimited(PAIRS[20:]),
    "line_breaks.csv": delimited([[label, text.replace(" ", "\n", 1)] for label, text in PAIRS]),
    "other_names.csv": delimited(header=("v1", "v2")),
    "headless.csv": delimited(header=None),
    "headless.tsv": delimited(header=None, delimiter="\t"),
    "bare_quotes": BARE_TSV.rstrip("\n"),
    "indexed.csv": pd.DataFrame(ROWS).to_csv(),
    "packed.csv.gz": gzip.compress(delimited().encode()),
    "records.jsonl": JSON_LINES + "\n",
    "records.json.gz": gzip.compress(JSON_LINES.encode()),
    "array.json": json.dumps(ROWS, indent=2),
    "wrapped.json": json.dumps({"version": 1, "data": ROWS}),
    "columns.json": pd.DataFrame(ROWS).to_json(),
    "book.xlsx": workbook(
        {"About": [["Made by us"]], "Data": [["A title"], [], ["label", "text"], *PAIRS]}
    ),
}


def save(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content if isinstance(content, bytes) else content.encode())
    return file


def assert_the_model(bowspark, tmp_path, data, *options):
    result = bowspark.train(data, tmp_path / "theirs", *ALL, *options)
    bowspark.train(
        write(tmp_path / "clean.parquet", ROWS), tmp_path / "clean", *ALL, "--no-vectors"
    )
    assert result["rows"]["read"] == len(ROWS)
    assert read(current(tmp_path / "theirs") / "vocabulary") == read(
        current(tmp_path / "clean") / "vocabulary"
    )
    ours, clean = (load(tmp_path / name).classifier for name in ("theirs", "clean"))
    assert ours.labels == clean.labels
    assert_close(ours.scorer.weights, clean.scorer.weights)
    return result


@pytest.mark.parametrize("name", FORMS)
def test_each_form_gives_the_one_model(embedded, tmp_path, name):
    assert_the_model(embedded, tmp_path, save(tmp_path / name, FORMS[name]))


@pytest.mark.core_spark
def test_every_form_at_once_on_every_engine(bowspark, tmp_path, out):
    named = [name for name in FORMS if not name.startswith(("other", "headless", "bare"))]
    files = [save(tmp_path / "all" / name, FORMS[name]) for name in named]
    result = bowspark.json("train", *files, "--out", out)
    assert result["rows"]["read"] == len(named) * len(ROWS)
    assert result["irregular"] == {"above_table": 4, "blank": 7, "repeated_header": 1}


def test_lines_with_a_file_of_labels(bowspark, tmp_path, out):
    texts = save(tmp_path / "corpus.txt", "".join(f"{text}\r\n" for _, text in PAIRS) + "\r\n")
    labels = save(tmp_path / "labels.txt", "\n".join(label for label, _ in PAIRS))
    assert_the_model(bowspark, tmp_path, texts, "--labels", labels)
    save(labels, "a\nb\n")
    assert "44 lines, but --labels has 2" in bowspark.refusal(
        "train", texts, "--labels", labels, "--out", out
    )


def test_a_folder_for_each_class(bowspark, tmp_path):
    for number, (label, text) in enumerate(PAIRS):
        save(tmp_path / "set/train" / label / f"{number}{'.txt' * (number % 2)}", text)
    save(tmp_path / "set/train/urls.txt", "not a document")
    result = assert_the_model(bowspark, tmp_path, tmp_path / "set/train")
    assert "urls.txt" in result["notes"][0]
    assert "cooking/42" in [row["id"] for row in vectors(tmp_path / "theirs")]
    assert "folders inside folders" in bowspark.refusal(
        "train", tmp_path / "set", "--out", tmp_path / "x"
    )


def test_prose_with_commas_stays_one_document_a_line(embedded, model, tmp_path, out):
    embedded.json(
        "predict", model, save(tmp_path / "a.txt", "tides, keel\n\nbroth, garlic\n"), "--out", out
    )
    assert [(row["id"], row["known_terms"]) for row in read(out)] == [
        ("a.txt#1", 2),
        ("a.txt#3", 2),
    ]


def test_the_sms_corpus_as_published(bowspark, corpora, tmp_path):
    folder = corpora / "as-published"
    result = bowspark.train(folder / "SMSSpamCollection", tmp_path / "a")
    assert (result["rows"]["read"], result["labels"], result["irregular"]) == (
        5574,
        ["ham", "spam"],
        {},
    )
    bowspark.json("ingest", folder / "SMSSpamCollection", "--out", tmp_path / "lake")
    lines = (folder / "SMSSpamCollection").read_text().splitlines()
    assert sorted(f"{r['label']}\t{r['text']}" for r in read(tmp_path / "lake")) == sorted(lines)

    message = bowspark.refusal("train", folder / "spam.csv", "--out", tmp_path / "b")
    assert all(words in message for words in ("spam.csv", "line 7", "--encoding"))
    result = bowspark.train(folder / "spam.csv", tmp_path / "b", "--encoding", "latin-1")
    assert (result["rows"]["read"], result["irregular"]) == (5572, {"spilled_text": 50})


def test_quotes_and_line_breaks_arrive_intact(bowspark, tmp_path, out):
    bowspark.json(
        "ingest", save(tmp_path / "a.csv", 'id,text,label\n1,"say ""hi""\nbye",ham'), "--out", out
    )
    assert read(out) == [{"id": "1", "text": 'say "hi"\nbye', "label": "ham", "folder": "."}]


CELLS = st.text('ab ,;"\n\té', min_size=1, max_size=8).filter(str.strip)


@given(
    st.lists(st.tuples(CELLS, CELLS), min_size=1, max_size=12),
    st.sampled_from(",\t"),
    st.integers(1, 40),
)
def test_any_cut_of_a_csv_file_gives_its_rows(rows, separator, block):
    text = delimited(rows, delimiter=separator)
    layout = DelimitedLayout.of(text, "a.csv", 0, InputSettings(quote='"'), {"text"}, must=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_files.whole_lines, "__defaults__", (block,))
        parts = list(
            layout.read(
                lambda _: io.BytesIO(text.encode()),
                layout.parts[0],
                {"label": "label", "text": "text"},
            )
        )
    assert [tuple(row.values()) for part in parts for row in part.batch.to_pylist()] == rows
    assert [number for part in parts for number in part.places] == list(range(2, len(rows) + 2))


def test_uneven_rows_are_counted_by_reason_also_from_the_cache(embedded, tmp_path, out):
    save(tmp_path / "d/a.csv", "text,label\ntea,a\nfigs, dates,b\nkiwi\n\nlime,b,,\n")
    save(tmp_path / "d/b.csv", "label,text\na,plum, pear\n")
    expected = {"blank": 1, "extra_cells": 1, "missing_cells": 1, "spilled_text": 1}
    assert embedded.train(tmp_path / "d", out)["irregular"] == expected
    assert [row["id"] for row in vectors(out)] == ["a.csv#2", "a.csv#4", "a.csv#6", "b.csv#2"]
    assert (
        "more cells than the header"
        in embedded.call("train", tmp_path / "d", "--out", out, *ALL).out
    )
    assert terms(out) == ["lime", "pear", "plum", "tea"]
    (tmp_path / "d/b.csv").unlink()
    del expected["spilled_text"]
    assert embedded.train(tmp_path / "d", out)["irregular"] == expected


@pytest.mark.parametrize(
    ("cells", "labels"),
    [
        (["1", "0"], [0, 1]),
        (["1.0", " 0"], [0, 1]),
        (["TRUE", "false"], [False, True]),
        (["007", "7"], ["007", "7"]),
        (["NA", " null"], ["NA", "null"]),
    ],
)
def test_the_type_of_labels_in_a_text_file(embedded, tmp_path, out, cells, labels):
    data = save(tmp_path / "a.csv", delimited(zip(cells, ["tea", "figs"], strict=True)))
    found = embedded.train(data, out)["labels"]
    assert (found, type(found[0])) == (labels, type(labels[0]))


def test_columns_joined_by_name_or_by_position(embedded, tmp_path, out):
    data = save(tmp_path / "a.csv", "Post Title,Body,Kind\ngreen,tea,a\n,figs,b\n")
    embedded.train(data, out, "--text-col", "post_title,2", "--label-col", 3)
    assert terms(out) == ["fig", "green", "tea"]
    embedded.json("predict", out, data, "--out", tmp_path / "p")
    assert [row["known_terms"] for row in read(tmp_path / "p")] == [2, 1]


def test_an_unclear_choice_lists_the_columns(embedded, tmp_path, out):
    rows = [[text, text.upper(), label] for label, text in PAIRS]
    data = save(tmp_path / "a.csv", delimited(rows, header=("question", "answer", "kind")))
    message = embedded.refusal("train", data, "--out", out)
    assert all(words in message for words in ("--text-col", "2. answer", "3. kind"))
    assert "sailing" not in message  # Standard error is not a terminal here.
    assert (
        "Took column 'kind' for the label"
        in embedded.train(data, out, "--text-col", "answer")["notes"][-1]
    )


def test_a_column_of_dates_is_not_taken_for_the_text(embedded, tmp_path, out):
    data = save(tmp_path / "a.csv", "label,day\na,2026-01-01\nb,2026-01-02\n")
    assert "--text-col" in embedded.refusal("train", data, "--out", out)


def test_a_stray_line_is_not_taken_for_a_label(embedded, tmp_path, out):
    result = embedded.train(save(tmp_path / "a.tsv", f"```\n{BARE_TSV}```\n"), out)
    assert (len(result["labels"]), result["irregular"]) == (
        3,
        {"above_table": 1, "no_text_cell": 1},
    )


def test_several_sheets_need_a_choice(embedded, tmp_path, out):
    data = save(
        tmp_path / "a.xlsx",
        workbook({"One": [["text"], ["tea"]], "Two": [["text"], [7], ["figs"]]}),
    )
    assert "--sheet" in embedded.refusal("ingest", data, "--out", out)
    embedded.json("ingest", data, "--out", out, "--sheet", "two")
    assert [row["text"] for row in read(out)] == ["7", "figs"]


def test_damage_anywhere_is_named_at_once_or_skipped(bowspark, lake, out):
    rows = made_up_rows(8000, seed=1)
    lines = "".join(json.dumps(row) + "\n" for row in rows)
    save(lake / "day=4/cut.jsonl.gz", gzip.compress(lines.encode())[:-100])
    save(lake / "day=4/bad.jsonl", lines + '{"text": ')
    page = write(lake / "day=4/page.parquet", rows)
    save(page, page.read_bytes()[:4] + bytes(4000) + page.read_bytes()[4004:])
    message = bowspark.refusal("train", lake, "--out", out)
    assert all(
        words in message for words in ("cut.jsonl.gz", "bad.jsonl: line 8,001", "page.parquet")
    )
    assert not (out / "current.json").exists()

    save(lake / "day=4/zero.parquet", b"")
    result = bowspark.train(lake, out, "--skip-damaged")
    assert (result["rows"]["read"], len(result["skipped_files"])) == (300, 4)
    assert (
        json.loads((current(out) / "manifest.json").read_text())["inputs"]["skipped"]
        == result["skipped_files"]
    )


def test_a_quote_that_would_swallow_rows_is_refused(embedded, tmp_path, out):
    data = save(tmp_path / "a.csv", 'label,text\na,"one, two"\nb,"open\na,three\nb,"x" y\na,four\n')
    assert "line 3 opens a quote" in embedded.refusal("train", data, "--out", out)


def test_twins_are_reported(bowspark, tmp_path, out):
    data = write(
        tmp_path / "a.parquet",
        text=["tea", "tea", "figs", "figs", "kiwi"],
        label=["a", "b", "a", "a", "A"],
    )
    test = write(tmp_path / "b.parquet", text=["figs", "lime"], label=["a", "b"])
    notes = " ".join(bowspark.train(data, out, "--test", test)["notes"])
    assert all(
        words in notes for words in ("more than one label: 1.", "flatters: 2.", "'A' and 'a'")
    )


def test_ingest_adds_and_replaces_but_never_doubles(bowspark, tmp_path, out):
    january = save(
        tmp_path / "in/jan.csv", "text,label,day,stars\ntea,a,1/2,5\nfigs,b,,4\nkiwi,a,1/2,3\n"
    )
    february = save(tmp_path / "in/feb.jsonl", '{"text": "lime", "label": "b", "day": "3"}\n')
    ingest = ("--out", out, "--partition-by", "day")
    bowspark.json("ingest", january, *ingest)
    assert bowspark.json("ingest", tmp_path / "in", *ingest)["files"] == {"read": 1, "reused": 1}
    assert bowspark.json("ingest", february, *ingest)["changed"] is False
    save(february, '{"text": "plum", "label": "b", "day": "3"}\n')
    bowspark.json("ingest", february, *ingest, "--overwrite")
    assert [(r["text"], r["folder"], r.get("stars")) for r in read(out)] == [
        ("plum", "day=3", None),
        ("tea", "day=1%2F2", "5"),
        ("figs", "day=__HIVE_DEFAULT_PARTITION__", "4"),
        ("kiwi", "day=1%2F2", "3"),
    ]
    assert bowspark.train(out, tmp_path / "m", *sets(training__holdout=0))["rows"]["trained"] == 4


def capped():
    resource.setrlimit(resource.RLIMIT_DATA, (3 * 2**30,) * 2)
    resource.setrlimit(resource.RLIMIT_CPU, (30, 30))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "start", "piece", "words"),
    [
        ("line.csv.gz", "label,text\na,", "tea ", "limit of 200 MB"),
        ("quote.csv.gz", 'label,text\na,"x, y"\nb,"', "\n\n\n\n", "limit of 200 MB"),
        ("document.jsonl.gz", '{"text": "', "tea ", "limit of 200 MB"),
        ("array.json.gz", "[\n", '{"text": "tea"},\n', "over 256 MB"),
    ],
)
def test_input_past_a_limit_is_refused_in_little_memory_and_time(
    tmp_path, out, name, start, piece, words
):
    # Some of it is hardly compressed, so that the file stays within the limit on expansion.
    block = gzip.compress(piece.encode() * 2**20) + gzip.compress(piece.encode() * 2**14, 0)
    data = save(tmp_path / name, gzip.compress(start.encode()) + block * 100)
    assert (
        words
        in process(*COMMAND, "vectorize", data, "--out", out, status=2, preexec_fn=capped).stderr
    )


@pytest.mark.slow
def test_too_many_classes_and_huge_tokens_in_little_memory_and_time(tmp_path, out):
    ids = [f"row{number}" for number in range(3_000_000)]
    train = [*COMMAND, "train", tmp_path / "a.parquet", "--out", out]
    write(tmp_path / "a.parquet", text=ids, label=ids)
    assert "10,000 classes" in process(*train, status=2, preexec_fn=capped).stderr
    write(tmp_path / "a.parquet", text=["x" * 10**8 + " tea", "figs"], label=["a", "b"])
    process(*train, preexec_fn=capped)
    assert terms(out) == ["fig", "tea"]
