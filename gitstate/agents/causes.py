"""Names the cause of an error from a CLI's HTTP status and message. Never give it the model's text."""

import re

from gitstate.agents.backend import Failure

_STATUS = re.compile(r"(?:^|status:? |\"code\": ?)([45]\d\d)\b")
# In order of precedence, and before the status: providers send 429 or 400 for several of these.
_PHRASES = {
    Failure.usage_limit: r"usage.limit|daily quota",
    # Google words a limit for each minute as a spent quota. Waiting does not help with a limit of 0.
    Failure.rate_limit: r"(?s)\A(?!.*limit: 0\b).*please retry in \d",
    Failure.no_credit: (
        r"insufficient.(quota|credit|balance)|current quota|^quota exceeded\.|credit balance"
        r"|out of credits|spend cap|upgrade to plus"
    ),
    Failure.context_overflow: r"context.?(window|length|overflow)|prompt is too long|input token count",
}
_STATUSES = {
    401: Failure.login,
    402: Failure.no_credit,
    403: Failure.login,
    404: Failure.model,
    408: Failure.network,
    413: Failure.context_overflow,
    429: Failure.rate_limit,
    **dict.fromkeys(range(500, 600), Failure.overload),
}
_VAGUE_PHRASES = {
    Failure.login: r"api.key|unauthori[sz]ed|autherror|(log|sign) in again|refresh token",
    Failure.model: r"model.*(does not exist|not.?found|not supported)",
    Failure.rate_limit: r"rate.limit|too many requests",
    Failure.overload: r"overloaded|at capacity|high demand|server had an error|internal server error",
    Failure.network: r"connect|network|fetch failed|terminated|timed out",
}


def classify(message: str, status: float | None = None) -> Failure:
    if status is None and (found := _STATUS.search(message)):
        status = int(found[1])
    return (
        _match(_PHRASES, message)
        or _STATUSES.get(int(status or 0))
        or _match(_VAGUE_PHRASES, message)
        or Failure.crashed
    )


def _match(phrases: dict[Failure, str], message: str) -> Failure | None:
    return next((cause for cause, phrase in phrases.items() if re.search(phrase, message, re.I)), None)
