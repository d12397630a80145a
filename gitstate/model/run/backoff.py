"""How long to wait before trying something again."""


def outage_pause(down_for: float, longest: float, shortest: float = 0.5) -> float:
    """Seconds to wait before the next try.

    Half as long as the outage has lasted, so that a short one costs little and a long one few tries.
    """
    return min(max(down_for / 2, shortest), longest)
