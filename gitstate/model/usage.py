"""What agent sessions consumed."""

from msgspec import Struct


class Usage(Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The tokens and money that sessions used. None means that the backend did not say, unlike zero."""

    input_tokens: int | None = None
    """Not counting `cached_tokens`."""
    cached_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None

    def __add__(self, other: "Usage") -> "Usage":
        pairs = ((getattr(self, name), getattr(other, name)) for name in self.__struct_fields__)
        return Usage(*(a if b is None else b if a is None else a + b for a, b in pairs))

    @property
    def tokens(self) -> int:
        return (self.input_tokens or 0) + (self.output_tokens or 0)

    def describe(self) -> str:
        counts = (self.input_tokens, "in"), (self.cached_tokens, "cached"), (self.output_tokens, "out")
        tokens = ", ".join(f"{count:,} {kind}" for count, kind in counts if count is not None)
        cost = "unknown" if self.cost_usd is None else f"${self.cost_usd:,.{4 if self.cost_usd < 1 else 2}f}"
        return f"tokens {tokens or 'unknown'}; cost {cost}"
