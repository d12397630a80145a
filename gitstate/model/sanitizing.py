"""Text made fit to hand to someone else, with a count of each kind of change."""

import re
from collections import Counter
from collections.abc import Callable

from gitstate.model.redaction import MASK
from gitstate.model.text import safe

FIELD_LIMIT = 4096
_PRIVATE_KEY = re.compile(r"-----BEGIN[ A-Z]{0,30}PRIVATE KEY")
# The first group stays. These go beyond the log's own redaction, which must spare ordinary code.
_CREDENTIALS = re.compile(
    r"""(?ix)
    ( (?:password|passwd|passphrase|secret|token|(?:api|access|private|secret)[_\ -]?key|_key)["']?\ ?[:=]\ ?
    | [?&](?:key|sig|signature|x-amz-signature|x-amz-credential)=
    | \bbearer\ (?=\S*\d) | \bauthorization:\ ?(?:basic|token)\ )
    (?!["']?\[redacted]) (?:"[^"\n]+"|'[^'\n]+'|[^\s"']+)
    | (https?://) [^\s/@\[]+ (?=@)
    """
)
_EMAIL = re.compile(r"(?<![\w.+%-])(?!git@)[\w.+%-]{1,100}@[\w-]+(?:\.[\w-]+)*\.[^\W\d_]{2,}")
_PHONE = re.compile(r"(?<![\w./#=-])\+?\(?\d(?:[ .()-]{0,2}\d){9,14}(?![\w/]|[.-]\d)")
_NO_PHONE = re.compile(r"(?:19|20)\d\d-?[01]\d-?[0-3]\d(?:[ -].*)?|\d{1,3}(?:\.\d{1,3}){3}")
_FULL_HASH = re.compile(r"\b([0-9a-f]{12})(?:[0-9a-f]{28}|[0-9a-f]{52})\b")


class Sanitizer:
    """Strips credentials and personal details from text that is to be shared, and counts what it removed."""

    def __init__(self, redact: Callable[[str], str]) -> None:
        self._redact = redact
        self.counts = Counter[str]()

    def __call__(self, text: str) -> str:
        """Empty for a field that cannot be shared at all."""
        text = text.replace("\r\n", "\n")
        plain = safe(text)  # First, or a control character could split a credential and hide it.
        self.counts["control_characters"] += len(text) - len(plain)
        if _PRIVATE_KEY.search(plain):
            return self._omitted()
        text = "\n".join(" ".join(line.split()) for line in plain.strip().split("\n"))
        text = _CREDENTIALS.sub(rf"\1\2{MASK}", self._redact(text))
        self.counts["credentials"] += text.count(MASK)
        text = self._replaced("emails", _EMAIL, text, lambda found: MASK)
        text = self._replaced(
            "phone_numbers", _PHONE, text, lambda found: found[0] if _NO_PHONE.fullmatch(found[0]) else MASK
        )
        text = self._replaced("full_hashes", _FULL_HASH, text, lambda found: found[1])
        if text and not text.replace(MASK, "").strip():
            return self._omitted()
        if len(text) > FIELD_LIMIT:
            self.counts["truncated_fields"] += 1
            return f"{text[: FIELD_LIMIT - 1]}…"
        return text

    def _omitted(self) -> str:
        self.counts["omitted_fields"] += 1
        return ""

    def _replaced(
        self, kind: str, pattern: re.Pattern[str], text: str, by: Callable[[re.Match[str]], str]
    ) -> str:
        def replace(found: re.Match[str]) -> str:
            new = by(found)
            self.counts[kind] += new != found[0]
            return new

        return pattern.sub(replace, text)
