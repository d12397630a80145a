import pytest

from gitstate.model.redaction import Redactor
from gitstate.model.sanitizing import FIELD_LIMIT, Sanitizer

TOKEN = "ghp_" + "a1" * 18


@pytest.fixture
def clean():
    return Sanitizer(Redactor({}))


@pytest.mark.parametrize(
    ("text", "expected", "kind"),
    [
        (f"use {TOKEN}", "use [redacted]", "credentials"),
        ("at https://me:pw@example.com/x", "at https://[redacted]@example.com/x", "credentials"),
        ("at https://t0ken@example.com/x", "at https://[redacted]@example.com/x", "credentials"),
        ('DB_PASSWORD = "two words" here', "DB_PASSWORD = [redacted] here", "credentials"),
        ("send Bearer abc123", "send Bearer [redacted]", "credentials"),
        ("ask ops@example.com.", "ask [redacted].", "emails"),
        ("call +1 (202) 555-0143.", "call [redacted].", "phone_numbers"),
        (f"see {'0123456789' * 4}", "see 012345678901", "full_hashes"),
    ],
)
def test_each_kind_is_replaced_and_counted(clean, text, expected, kind):
    assert clean(text) == expected
    assert +clean.counts == {kind: 1}


def test_an_escape_sequence_cannot_hide_a_credential(clean):
    assert clean(f"use {TOKEN[:9]}\x1b[0m{TOKEN[9:]}") == "use [redacted]"


@pytest.mark.parametrize(
    "text",
    [
        "clone git@example.com:team/app.git or https://example.com/team/app",
        "edit /srv/app/secret_store.py on 2026-01-02 10:30, plan 20260102-103000",
        "the token expires; 192.168.100.200 answers",
    ],
)
def test_ordinary_text_stays(clean, text):
    assert clean(text) == text


def test_a_field_with_a_private_key_or_only_a_secret_is_left_out_and_a_long_one_cut(clean):
    assert clean("Use\n-----BEGIN RSA PRIVATE KEY-----\nabc") == clean(TOKEN) == ""
    assert len(clean("word " * 2000)) == FIELD_LIMIT
    assert (clean.counts["omitted_fields"], clean.counts["truncated_fields"]) == (2, 1)
