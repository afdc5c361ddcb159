"""Mail is read as its subject and its text, with one document for each message."""

import gzip
import mailbox
import random
import re
from email.message import EmailMessage

import pytest

from bowspark.lake.inputs.formats import mail
from tests.lakes import made_up_rows, read, terms

ROWS = made_up_rows(24)


def message(subject, text, encoding="base64", charset="utf-8", **options):
    made = EmailMessage()
    made["Subject"], made["From"] = subject, "Zoë <zoe@example.org>"
    made.set_content(text, cte=encoding, charset=charset, **options)
    return made


def write_mbox(file, messages):
    file.parent.mkdir(parents=True, exist_ok=True)
    box = mailbox.mbox(file)
    for own in messages:
        box.add(own)
    box.close()
    return file


def ingested(bowspark, given, out, *options):
    bowspark.json("ingest", given, "--out", out, *options)
    return read(out)


@pytest.mark.parametrize("form", ["eml", "mbox"])
def test_encoded_mail_gives_its_words(bowspark, tmp_path, out, form):
    folder = tmp_path / "mail"
    for n, row in enumerate(ROWS):
        own = message("Grüße", row["text"], ("base64", "quoted-printable")[n % 2])
        if form == "mbox":
            write_mbox(folder / f"{row['label']}.mbox", [own])
        else:
            (folder / row["label"]).mkdir(parents=True, exist_ok=True)
            (folder / row["label"] / f"{n}.eml").write_bytes(own.as_bytes())
    rows = ingested(bowspark, folder, tmp_path / "lake")
    assert sorted((row["text"], row["label"]) for row in rows) == sorted(
        (f"Grüße\n{row['text']}", row["label"]) for row in ROWS
    )
    assert bowspark.train(folder, out, "--holdout", 0)["rows"]["read"] == len(ROWS)
    assert {"café", "onion"} <= set(terms(out))
    assert "base64" not in terms(out)


def with_alternative():
    made = message("Hi", "plain words")
    made.add_alternative("<p>marked words</p>", subtype="html")
    made.add_attachment(b"%PDF-1.4", maintype="application", subtype="pdf", filename="a.pdf")
    made.add_attachment("attached words", filename="a.txt")
    return made.as_bytes()


def forwarded():
    made = message("Fwd", "see below")
    made.add_attachment(message("Old", "older words"), disposition="inline")
    return made.as_bytes()


MESSAGES = {
    "alternatives": (with_alternative(), "Hi\nplain words"),
    "forwarded": (forwarded(), "Fwd\nsee below\nOld\nolder words"),
    "html": (
        message("Hi", "<style>p {}</style><b>caf&eacute;</b>", subtype="html").as_bytes(),
        "Hi\ncafé",
    ),
    "legacy": (message("Привет", "мир", "8bit", "koi8-r").as_bytes(), "Привет\nмир"),
    "undeclared": (
        "Subject: Grüße\r\n aus Köln\r\n\r\nÄ\r\nÖ\r\n".encode(),
        "Grüße aus Köln\nÄ\nÖ",
    ),
    "unknown charset": (b"Content-Type: text/plain; charset=what\n\nwords", "words"),
    "no boundary": (b"Content-Type: multipart/mixed; boundary=x\n\nwords", "words"),
    "byte-order mark": (b"\xef\xbb\xbf\nSubject: Hi\n\nwords", "Hi\nwords"),
    "packed": (gzip.compress(b"Subject: Hi\n\nwords"), "Hi\nwords"),
}


@pytest.mark.parametrize("case", MESSAGES)
def test_a_message_is_read_as_a_person_sees_it(embedded, tmp_path, out, case):
    content, expected = MESSAGES[case]
    (tmp_path / "a.eml").write_bytes(content)
    assert [row["text"] for row in ingested(embedded, tmp_path / "a.eml", out)] == [expected]


def test_a_mailbox_is_split_as_python_wrote_it_at_any_block_size(tmp_path, monkeypatch):
    rng = random.Random(0)
    lines = ["From here on", "From me at 10:30", "To: you", "", "words " * 9 + "end"]
    texts = ["\n".join(["start", *rng.choices(lines, k=6), "stop"]) for _ in range(30)]
    file = write_mbox(tmp_path / "a.mbox", [message("S", text, "8bit") for text in texts])
    for size in (7, 100, 2**20):
        monkeypatch.setattr(mail, "_BLOCK_BYTES", size)
        layout = mail.MailLayout.of("a.mbox", 1, "utf-8")
        batches = layout.read(lambda _: file.open("rb"), layout.parts[0], {"text": "text"})
        found = [text.decode() for rows in batches for text in rows.batch["text"].to_pylist()]
        assert found == [f"S\n{text}" for text in texts]


CHANGES = {
    "carriage returns": lambda box: box.replace(b"\n", b"\r"),
    "Windows": lambda box: b"\xef\xbb\xbf\r\n" + box.replace(b"\n", b"\r\n"),
    "spaces": lambda box: box.replace(b"base64\n", b"base64  \n"),
    "no dates": lambda box: re.sub(rb"(?m)^From .*", b"From -", box),
}


@pytest.mark.parametrize("change", CHANGES)
def test_other_writers_mailboxes_give_the_same(embedded, tmp_path, out, change):
    file = write_mbox(tmp_path / "a.mbox", [message("One", "first"), message("Two", "second")])
    file.write_bytes(CHANGES[change](file.read_bytes()))
    assert [row["text"] for row in ingested(embedded, file, out)] == ["One\nfirst", "Two\nsecond"]


@pytest.mark.parametrize("name", ["Inbox", "Inbox.mbox/mbox"])
def test_the_mailboxes_of_thunderbird_and_apple_mail(embedded, tmp_path, out, name):
    write_mbox(tmp_path / "mail" / name, [message("One", "first"), message("Two", "second")])
    rows = ingested(embedded, tmp_path / "mail", out)
    assert [(row["subject"], row["from"], row["label"]) for row in rows] == [
        (subject, "Zoë <zoe@example.org>", "Inbox") for subject in ("One", "Two")
    ]


def test_the_format_can_be_named_and_other_text_is_refused(embedded, tmp_path):
    (folder := tmp_path / "mail").mkdir()
    (folder / "0001").write_bytes(b"Subject: Hi\n\nna\xefve")
    options = ("--input-format", "mail", "--encoding", "latin-1")
    assert ingested(embedded, folder, tmp_path / "a", *options)[0]["text"] == "Hi\nnaïve"
    (folder / "0001").unlink()
    (folder / "1.eml").write_text("Subject: Hi\n\nwords")
    raw = ingested(embedded, folder, tmp_path / "b", "--input-format", "files")
    assert raw[0]["text"] == "Subject: Hi\n\nwords"
    (folder / "2.eml").write_text("just some words")
    assert "2.eml" in embedded.refusal("ingest", folder, "--out", tmp_path / "c")
