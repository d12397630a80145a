"""Making the screen's findings."""

import hashlib

from gitstate.model.values import ScreenFinding


def finding(place: str, fault: str, *marks: str | bytes) -> ScreenFinding:
    """Makes a finding.

    Its id comes from the place and the marks, which a rebase keeps. The log holds it, so it is public.
    """
    return ScreenFinding(hashlib.sha256(ascii((place, *marks)).encode()).hexdigest()[:16], f"{place} {fault}")
