"""Delimited text and spreadsheets as people have them are read rightly, or refused by the line."""

import csv
import io
import random
from collections import Counter
from itertools import pairwise

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bowspark as library
from bowspark.errors import InputError
from bowspark.lake.inputs.formats import text_files
from bowspark.lake.inputs.formats.dialects import Dialect, Split
from bowspark.lake.inputs.layout import DamageError, Share
from bowspark.lake.inputs.recognition import find_layout
from bowspark.settings import InputSettings
from tests.lake.test_formats import save, workbook
from tests.lakes import read

KNOWN = {"text", "label", "id", "review", "description", "comment"}
STRAY_QUOTES = 'text\tlabel\n"Best tea\tpos\nbad\tneg\nfine\tpos\na 27"\tneg\ngood\tpos\n'
JIRA = "Summary,Status\nAdd search,Open\nUpdate docs,Done\nFix login bug,Review\n"
JIRA_ROWS = [("Add search", "Open"), ("Update docs", "Done"), ("Fix login bug", "Review")]
QUALTRICS = (
    "Q1,Q2\nWhat did you think?,Would you come again?\n"
    '"{""ImportId"":""QID1_TEXT""}","{""ImportId"":""QID2""}"\nfine tea,yes\ncold tea,no\n'
)
# Each has the file's content, the options, and the text and label of each row.
EXPORTS = {
    "stray_quotes.tsv": (
        STRAY_QUOTES,
        [],
        [('"Best tea', "pos"), ("bad", "neg"), ("fine", "pos"), ('a 27"', "neg"), ("good", "pos")],
    ),
    "quotation.tsv": (
        'text\tlabel\n"Best tea!"\tpos\nbad tea\tneg\n',
        [],
        [('"Best tea!"', "pos"), ("bad tea", "neg")],
    ),
    "spark.csv": (
        '0,"say \\"hi\\"",a\n1,C:\\temp\\new,b\n2,slash\\,a\n3,"D:\\\\a, b",b\n',
        ["--text-col", 2, "--label-col", 3],
        [('say "hi"', "a"), ("C:\\temp\\new", "b"), ("slash\\", "a"), ("D:\\a, b", "b")],
    ),
    "spaces.csv": (
        'id, text, label\n1, "refund, please", "billing"\n',
        [],
        [("refund, please", "billing")],
    ),
    "return.csv": (
        "text,label\nrefund my invoice\r,billing\nlog\rin,access\n",
        [],
        [("refund my invoice\n", "billing"), ("log\nin", "access")],
    ),
    "jira.csv": (JIRA, ["--text-col", 1, "--label-col", 2], JIRA_ROWS),
    "jira_told.csv": (JIRA, ["--text-col", 1, "--label-col", 2, "--header"], JIRA_ROWS),
    "survey.csv": (
        QUALTRICS,
        ["--text-col", "Q1", "--label-col", "Q2"],
        [("fine tea", "yes"), ("cold tea", "no")],
    ),
    "000000_0": (
        '1\x01"Best" tea, hot\x01pos\n2\x01\\N\x01neg\n3\x01fine\x01\\N\n',
        ["--text-col", 2, "--label-col", 3],
        [('"Best" tea, hot', "pos"), (None, "neg"), ("fine", None)],
    ),
}


def table_of(content, name="a.csv", **options):
    """The column names and the rows of a file, as its reader gives them."""
    content = content if isinstance(content, bytes) else content.encode()
    layout = find_layout([io.BytesIO(content)], name, len(content), InputSettings(**options), KNOWN)
    columns = {name: name for name in layout.schema.names}
    batches = layout.read(lambda _: io.BytesIO(content), layout.parts[0], columns)
    rows = [list(row.values()) for rows in batches for row in rows.batch.to_pylist()]
    return layout.schema.names, rows


SHARED = {name: EXPORTS[name][0] for name in ("spaces.csv", "survey.csv", "000000_0")} | {
    "return.csv": "text,label\n" + "a\rb,c\n" * 20,
    "ragged.csv": '\ufefftext,label\r\n"té\r\na",a\r\n\r\n茶, 🍵,b\r\nkiwi\r\ntext,label\r\nlime,b',
    "a.jsonl": '{"text": "té", "n": NaN}\n\n{"text": "a\tb", "n": 1}\r\n{"text": "\\ud83d"}\n' * 3,
    "a.txt": "green tea\n\n茶\rblack tea\r\n" * 4,
    "fast.txt": "__label__a green tea\n\n__label__b figs\n" * 4,
}


@pytest.mark.parametrize("name", SHARED)
@pytest.mark.parametrize("block_bytes", [7, 16])
def test_tasks_that_share_a_file_give_each_row_once_with_its_number(name, block_bytes, monkeypatch):
    content = SHARED[name].encode()
    layout = find_layout([io.BytesIO(content)], name, len(content), InputSettings(), KNOWN)
    columns = {name: name for name in layout.schema.names}

    def read_by(tasks):
        rows, irregular = [], Counter()
        for start, stop in pairwise(n / tasks for n in range(tasks + 1)):
            share, part = Share(start, stop), layout.parts[0]
            for own in layout.read_share(lambda _: io.BytesIO(content), part, columns, share):
                rows += zip(own.places, own.batch.to_pylist(), strict=True)
                irregular += Counter(own.irregular)
        return rows, irregular

    in_one_chunk = read_by(1)
    monkeypatch.setattr(text_files.whole_lines, "__defaults__", (block_bytes,))
    assert read_by(1) == in_one_chunk
    assert read_by(5) == in_one_chunk


@pytest.mark.parametrize("name", EXPORTS)
def test_exports_on_every_engine(bowspark, tmp_path, out, name):
    content, options, expected = EXPORTS[name]
    bowspark.json("ingest", save(tmp_path / name, content), "--out", out, *options)
    assert [(row["text"] or None, row["label"]) for row in read(out)] == expected


@pytest.mark.parametrize("name", ["a.csv", "a.xlsx"])
def test_repeated_names_do_no_harm(bowspark, tmp_path, out, name):
    rows = [["Summary", "Labels", "Labels", "Description", "SUMMARY"], list("abcde")]
    content = workbook({"One": rows}) if "xlsx" in name else "\n".join(map(",".join, rows))
    options = ("--text-col", 4, "--label-col", 3)
    result = bowspark.json("ingest", save(tmp_path / name, content), "--out", out, *options)
    kept = {"Summary": "a", "Labels": "b", "SUMMARY_2": "e"}
    assert read(out) == [{"id": f"{name}#2", "text": "d", "label": "c", "folder": "."} | kept]
    assert "Labels_2" in " ".join(result["notes"])


def test_ingest_keeps_columns_without_a_name(bowspark, embedded, tmp_path, out):
    rows = [(str(n % 2), f"this is note number {n}", f"desk{n % 3}") for n in range(9)]
    data = save(tmp_path / "a.csv", "".join(",".join(row) + "\n" for row in rows))
    bowspark.json("ingest", data, "--out", out)
    assert [(row["1"], row["text"], row["3"]) for row in read(out)] == rows
    assert embedded.train(out, tmp_path / "m", "--label-col", 1)["labels"] == ["0", "1"]


def test_ingest_keeps_an_index_and_a_column_named_by_a_year(embedded, tmp_path, out):
    data = save(tmp_path / "a.csv", ",text,label,2024\nK-7,tea,a,0.5\n")
    embedded.json("ingest", data, "--out", out)
    assert [(row["1"], row["2024"]) for row in read(out)] == [("K-7", "0.5")]


def test_a_number_counts_repeated_names_in_parquet_and_pandas(embedded, tmp_path, out):
    frame = pd.DataFrame([list("abcd")], columns=["tag", "tag", "third", "fourth"])
    library.ingest(frame, out, text_col="3")
    assert [(row["text"], row["tag"], row["tag_2"]) for row in read(out)] == [("c", "a", "b")]

    pq.write_table(pa.table([[c] for c in "abcd"], list(frame.columns)), tmp_path / "a.parquet")
    options = ("--text-col", 3, "--keep", "fourth")
    embedded.json("ingest", tmp_path / "a.parquet", "--out", tmp_path / "p", *options)
    assert [row["text"] for row in read(tmp_path / "p")] == ["c"]


def test_header_rows_that_we_do_not_know_are_named_as_classes(embedded, tmp_path, out):
    content = "Q1,Q2\nYour words,Your vote\nQID1,QID2\n"
    content += "".join(f"tea {n},yes\nfigs {n},no\n" for n in range(20))
    notes = embedded.train(save(tmp_path / "a.csv", content), out, "--text-col", "Q1")["notes"]
    assert any("one training row" in note and "QID2, Your vote" in note for note in notes)


def test_a_folder_of_hive_text_is_a_table(embedded, tmp_path, out):
    save(tmp_path / "t/000000_0", "1\x01green tea\n0\x01figs\n\\N\x01kiwi\n")
    assert embedded.train(tmp_path / "t", out, "--text-col", 2, "--label-col", 1)["labels"] == [
        0,
        1,
    ]


@pytest.mark.parametrize(
    ("content", "names", "rows"),
    [
        ("Summary,Status\nCrash,Review\nTypo,Open\n", ["Summary", "Status"], 2),
        ("Summary,Type\nCrash,Bug\nTypo,Text\nHang,Bug\n", ["Summary", "Type"], 3),
        (",Summary,Status\n0,Crash,Open\n1,Typo,Done\n", ["1", "Summary", "Status"], 2),
        ("Summary,Status,\nCrash,Open,4\nA typo in it,Open,5\n", ["Summary", "Status", "3"], 2),
        ("My export\n\nSummary,Status\nCrash,Open\n", ["Summary", "Status"], 1),
        ("Export, of May, final\n\nSummary,Status\nA,x\nB,y\n", ["Summary", "Status"], 2),
        ("Report,Q3\ntext,label\ntea,a\n", ["text", "label"], 1),
        ("Report,Q3\n,\nReview,Stars\ntea,5\n", ["Review", "Stars"], 1),
        ("When,What did you think of it?\n2026-01-01,ok\n2026-01-02,bad\n", None, 2),
        ("Respondent,Why\n,Open-Ended Response\n1,ok\n2,bad\n", ["Respondent", "Why"], 2),
        ("review\ngood; hot\nbad; cold\n", ["review"], 2),
        ("words\ngood; hot\nbad\nfine; warm\n", ["words"], 3),
        ("ham,Lunch\nspam,Cash\nham,Tea\n", ["1", "2"], 3),
        ("Review,Crash\nOpen,Typo\nReview,Hang\nOpen,Slow\nOpen,Ugly\n", ["1", "2"], 5),
        ("7,Lunch\n8,Cash\n", ["1", "2"], 2),
        ("ham,Lunch at noon?\nspam,Win cash\n", ["1", "2"], 2),
        ("1,green tea,\n2,figs,a\n3,kiwi,b\n4,lime,a\n", ["1", "2", "3"], 4),
    ],
)
def test_the_first_row_is_the_header_unless_it_cannot_be(content, names, rows):
    found, body = table_of(content)
    assert (found, len(body)) == (names or content.split("\n")[0].split(","), rows)


def test_header_and_no_header_are_obeyed():
    assert table_of("7,8\n9,text\n", header=True) == (["7", "8"], [["9", "text"]])
    assert table_of("text,label\na,b\n", header=False)[1] == [["text", "label"], ["a", "b"]]
    assert table_of("A title\n7,8\n9,9\n", header=True) == (["7", "8"], [["9", "9"]])


@pytest.mark.parametrize(
    ("name", "content", "line", "readings"),
    [
        (
            "a.csv",
            'text,label\na,x\n"C:\\\\b, c",y\n',
            3,
            {("escape", "none"): "C:\\\\b, c", ("escape", "\\"): "C:\\b, c"},
        ),
        (
            "a.csv",
            'text,label\ngood,pos\n"Best tea,pos\na 27",neg\n',
            3,
            {("quote", "none"): 'a 27"', ("quote", '"'): "Best tea,pos\na 27"},
        ),
        (
            "a.tsv",
            'text\tlabel\n"one\ttwo\nthree"\tneg\n',
            2,
            {("quote", "none"): 'three"', ("quote", '"'): "one\ttwo\nthree"},
        ),
        ("a.csv", "1,5;tea\n2,5;figs\n", 1, {("delimiter", ";"): "2,5", ("delimiter", ","): "2"}),
    ],
)
def test_two_readings_stop_at_the_line_and_an_option_settles_them(name, content, line, readings):
    with pytest.raises(InputError, match=f"line {line} ") as refusal:
        table_of(content, name)
    for (option, value), last_text in readings.items():
        assert f"--{option}" in str(refusal.value)
        assert table_of(content, name, **{option: value})[1][-1][0] == last_text


def test_the_options_overrule_every_guess(embedded, tmp_path, out):
    data = save(tmp_path / "a.txt", "text:label\n'a: b^'s':\"x\"\n")
    options = ("--delimiter", ":", "--quote", "'", "--escape", "^")
    embedded.json("ingest", data, "--out", out, *options)
    assert [(row["text"], row["label"]) for row in read(out)] == [("a: b's", '"x"')]
    assert table_of("1\ta\\\tb\\\nc\\d\n", delimiter="tab", quote="none", escape="\\")[1] == [
        ["1", "a\tb\nc\\d"]
    ]
    for wrong in (["--delimiter", "||"], ["--quote", "«"], ["--delimiter", '"']):
        assert wrong[0] in embedded.refusal("ingest", data, "--out", out, *wrong)


def test_another_option_reads_a_counted_file_again(embedded, tmp_path, out):
    data = save(tmp_path / "a.csv", 'text,label\ntea,"a"\nfigs,"b"\n')
    assert embedded.train(data, out)["labels"] == ["a", "b"]
    options = ("--quote", "none", "--set", "gate.max_row_loss=1")
    assert embedded.train(data, out, *options)["labels"] == ['"a"', '"b"']


def test_quotes_are_judged_wherever_in_a_file_they_occur():
    filler = ("tea " * 250 + "\tpos\n") * 6_000
    start, stray = "text\tlabel\n" + filler, '"Best tea\tpos\na 27"\tneg\n'
    assert len(table_of(start + stray, "a.tsv")[1]) == 6_002
    assert table_of(start + '"say \\"hi\\""\tneg\n', "a.tsv")[1][-1] == ['say "hi"', "neg"]
    assert table_of(start + '"Hello"\tneg\n', "a.tsv")[1][-1] == ['"Hello"', "neg"]
    with pytest.raises(InputError, match=r"line 6,003 .* --quote none"):
        table_of(f'text\tlabel\n"Hello, you"\tneg\n{filler}{stray}', "a.tsv")
    with pytest.raises(DamageError, match=r"line 6,003 opens a quote that swallows"):
        table_of(f'text\tlabel\n"a ""b"""\tneg\n{filler}"x\tpos\n"y" z\tneg\n', "a.tsv")


@pytest.mark.parametrize(
    "content",
    [
        pytest.param('"text"\t"label"\nhot tea\ta\n', id="only the header"),
        pytest.param('text\tlabel\n"hot tea"\ta\nfigs\tb\n', id="cells with spaces"),
        pytest.param('text\tlabel\n"tea, hot"\ta\nripe figs\tb\n', id="cells with commas"),
        pytest.param('1\t"hot tea"\tTRUE\n2\tNA\tFALSE\n3\t"figs"\tTRUE\n', id="every text"),
        pytest.param(
            'text\tlabel\n""\ta\n"007"\ta\n"NULL"\ta\n"#tea"\ta\nC# b\tb\n', id="no words"
        ),
        pytest.param('text\tlabel\ntea\t"pos"\nfigs\tpos\n', id="a value that is also bare"),
    ],
)
def test_quotes_that_a_writer_of_tsv_adds_are_no_text(content):
    assert table_of(content, "a.tsv") == table_of(
        content.replace('"', ""), "a.tsv", delimiter="tab"
    )


def test_a_cell_may_span_many_chunks():
    text = ("tea, figs " * 100 + "\n") * 40_000 + 'say "hi"'
    content = 'text,label\n"' + text.replace('"', '""') + '",a\nkiwi,b\n'
    assert table_of(content)[1] == [[text, "a"], ["kiwi", "b"]]


def test_a_stray_quote_may_precede_many_chunks_of_one_column():
    rows = table_of('text\n"Best tea\n' + ("tea " * 250 + "\n") * 12_000)[1]
    assert (rows[0], len(rows)) == (['"Best tea'], 12_001)


def test_line_ends_of_every_kind_keep_their_row_numbers(embedded, tmp_path, out):
    data = save(tmp_path / "a.csv", "text,label\r\r\na,x\r\r\nb,y\rc,x\nd,y\r")
    embedded.json("ingest", data, "--out", out)
    assert [(row["id"][-1], row["text"]) for row in read(out)] == list(
        zip("3567", "abcd", strict=True)
    )


@pytest.mark.parametrize("quoting", [csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
@pytest.mark.parametrize("width", [1, 2, 5])
def test_regular_rows_are_cut_into_the_cells_that_were_written(quoting, width):
    rng, parts = random.Random(width), ['"', '""', ",", "\n", "\\", "é", " ", "tea " * 200]
    rows = [
        ["".join(rng.choices(parts, k=rng.randrange(5))) for _ in range(width)] for _ in range(300)
    ]
    csv.writer(text := io.StringIO(), quoting=quoting, lineterminator="\n").writerows(rows)
    split = Split(f'{text.getvalue()}"an unfinished, ""row""\n'.encode(), Dialect(","))
    columns = [column.to_pylist() for column in split.regular_columns(width)]
    assert list(map(list, zip(*columns, strict=True))) == rows


@pytest.mark.parametrize("odd", ["a\n", "a,b,c\n", "\n", 'a 27",b\n', '"a"b,c\n', '"a\\"",b\n'])
def test_an_irregular_row_leaves_its_chunk_to_the_parser(odd):
    regular, dialect = f'"{"tea " * 200}",good\n', Dialect(",", escape="\\")
    assert Split(regular.encode(), dialect).regular_columns(2)
    assert Split((regular + odd + regular).encode(), dialect).regular_columns(2) is None
