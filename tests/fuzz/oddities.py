"""Well-formed documents with odd values in them, which changing single bytes seldom gives."""

TEXTS = (
    *(
        "",
        " ",
        "\n",
        "a\nb",
        "a\0b",
        "--all",
        "-",
        "..",
        "../x",
        "/",
        "*",
        "HEAD",
        "@{u}",
        ":/x",
        "a b",
        "^a",
    ),
    *(
        "\x1b[2J",
        "[/bold]",
        "{0}%s",
        "日本語",
        "\u2028",
        "'\"`",
        "²",
        "0" * 40,
        "x" * 300,
        "x/" * 2500,
        "http://[",
    ),
)
NUMBERS = (0, 1, -1, 2**31, 2**36 - 1, 2**36, 2**63 - 1, 2**64 - 1)
FRACTIONS = (*NUMBERS, 1e308, -1e308, 1e-320, float("inf"), float("nan"))
OTHERS = (None, True, 1.5, "text", 7, [], {}, [[]], [None], {"a": {}}, [{}], ["a", "a"])


def names_in(value):
    if isinstance(value, dict):
        return {*value, *names_in(list(value.values()))}
    return {name for item in value for name in names_in(item)} if isinstance(value, list | tuple) else set()


def replaced(value, name, change):
    """With `change` applied to every field of this name, so that fields that must agree still do."""
    if isinstance(value, dict):
        return {key: change(x) if key == name else replaced(x, name, change) for key, x in value.items()}
    return [replaced(item, name, change) for item in value] if isinstance(value, list | tuple) else value


def mutated(value, dice, *, texts=TEXTS, fractions=FRACTIONS, others=OTHERS, spared=()):
    """Mostly with values of the right type, since those get furthest."""
    for _ in range(dice.randint(1, 4)):
        if names := sorted(names_in(value).difference(spared), key=str):
            odd = {str: dice.choice(texts), int: dice.choice(NUMBERS), float: dice.choice(fractions)}
            odd[bool] = dice.random() < 0.5
            odd = (
                dict.fromkeys((*odd, list, tuple, dict), dice.choice(others)) if dice.random() < 0.15 else odd
            )

            def change(old, odd=odd):
                if type(old) not in odd and isinstance(old, list | tuple):
                    return [change(item) for item in old]
                return odd.get(type(old), old)

            value = replaced(value, dice.choice(names), change)
    return value
