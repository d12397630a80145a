"""Times on the local clock: the one that `--until` names, and how any is shown."""

import time
from datetime import datetime, timedelta


def next_moment(hour: int, minute: int, now: float) -> float:
    """When the local clock next shows this time. One that daylight saving skips comes that much later."""
    today = datetime.fromtimestamp(now).replace(hour=hour, minute=minute, second=0, microsecond=0, fold=0)
    moments = []
    for local in today, today + timedelta(days=1):
        # They differ on the night when the clock is set back, which shows the time twice.
        first, second = local.timestamp(), local.replace(fold=1).timestamp()
        moments += [first, max(first, second)]
    return next(moment for moment in moments if moment > now)


def local_time(moment: float) -> str:
    return time.strftime("%a %H:%M:%S", time.localtime(min(moment, 2**35)))
