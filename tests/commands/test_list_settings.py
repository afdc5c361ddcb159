"""A list setting that is given as a bare string."""

import pytest

from bowspark import api
from bowspark.settings.loading import load_settings, parse_assignment


@pytest.mark.parametrize(
    ("name", "written", "expected"),
    [
        ("extra_stop_words", "tea,milk", ("tea", "milk")),
        ("extra_stop_words", "tea milk", ("tea", "milk")),
        ("extra_stop_words", "[tea, milk]", ("tea", "milk")),
        ("extra_stop_words", '["1,000"]', ("1,000",)),
        ("extra_stop_words", ",", (",",)),
        ("strip", "[html,urls]", ("html", "urls")),
        ("strip_patterns", "x{1,2} y", ("x{1,2} y",)),
    ],
)
def test_only_lists_of_words_are_split(name, written, expected):
    settings = load_settings(parse_assignment(f"text.{name}={written}"))
    assert getattr(settings.text, name) == expected


def test_stop_words_parted_by_commas_are_removed():
    assert api.tokens("tea milk bread", language="english", extra_stop_words="tea,milk") == [
        "bread"
    ]
