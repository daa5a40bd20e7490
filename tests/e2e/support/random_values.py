"""Random columns of every type. A distribution draws whole numbers, and the type spells each as one of its values."""

import struct
import uuid
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, time, timedelta
from itertools import accumulate


@dataclass(frozen=True)
class ValueType:
    sql: str
    family: str
    low: int
    high: int
    spell: Callable[[int], str]
    specials: Sequence[str]


def _integer(sql, bits, signed=True):
    low, high = (-(1 << bits - 1), (1 << bits - 1) - 1) if signed else (0, (1 << bits) - 1)
    return ValueType(sql, "integer", low, high, str, [str(n) for n in (low, low + 1, 0, 1, high // 2 + 1, high)])


def _decimal(width, scale):
    def spell(n):
        return f"{'-' if n < 0 else ''}{abs(n) // 10**scale}.{abs(n) % 10**scale:0{scale}}"

    high = 10**width - 1
    return ValueType(f"DECIMAL({width}, {scale})", "decimal", -high, high, spell, [*map(spell, (-high, 0, 1, high))])


def _reals(sql, bits, largest, smallest):
    def from_bits(n):
        return repr(struct.unpack("<d" if bits == 64 else "<f", n.to_bytes(bits // 8, "little", signed=True))[0])

    specials = ["nan", "-nan", "inf", "-inf", "-0.0", "0.0", "0.1", largest, f"-{largest}", smallest]
    high = (1 << bits - 1) - 1
    return [
        ValueType(sql, "real", -(10**7), 10**7, lambda n: repr(n / 100), specials),
        ValueType(sql, "real", -(10**12), 10**12, lambda n: repr(n / 10**5), specials),
        ValueType(sql, "real", -(1 << 62), 1 << 62, str, specials),
        ValueType(sql, "real", -(10**9), 10**9, lambda n: repr(n / 7), specials),
        ValueType(sql, "real", -high, high, from_bits, specials),
    ]


def _timestamp(sql, unit_microseconds, extremes=()):
    def spell(n):
        return str(datetime(2024, 3, 30) + timedelta(microseconds=n * unit_microseconds))

    reach = 200 * 365 * 86_400_000_000 // unit_microseconds
    specials = ["infinity", "-infinity", "1970-01-01", "1969-12-31 23:59:59", "2024-02-29 23:59:59", *extremes]
    return ValueType(sql, "timestamp", -reach, reach, spell, specials)


WORDS = ["the", "quick", "fulmar", "Glides", "über", "naïve", "海鳥", "50%", "a_b", "it's", "back\\slash", "🐦", ""]
# Lengths of 12 and 32 bytes matter: DuckDB inlines strings up to the one, and zone maps cut them at the other.
SPECIAL_TEXTS = [
    *("", " ", "a", "a\x01", "A", "\x7f", "é", "\U0010ffff", "NULL", "%", "x" * 5000),
    *("p" * length for length in (4, 8, 12, 13, 31, 32, 33)),
    *("p" * 31 + "é", "p" * 32 + "q", "\U0010ffff" * 9),
]


def _sentence(n):
    return " ".join(WORDS[(n // 13**place) % 13] for place in range(n % 7 + 1))


def _text(spell):
    return ValueType("VARCHAR", "text", 0, 1 << 40, spell, SPECIAL_TEXTS)


def _element(n):
    """An integer within a nested value, which is sometimes NULL."""
    return "NULL" if n % 11 == 0 else str(n % 1000 - 100)


def _list(n, element=_element):
    return "NULL" if n % 13 == 0 else f"[{', '.join(element(n // 5 + 7 * i) for i in range(n % 5))}]"


def _pair(n):
    return f"{{a: {_element(n)}, b: w{n % 17}}}"


def _nested(sql, spell, *specials):
    return ValueType(sql, "nested", 0, 1 << 30, lambda n: spell(n + (n % 13 == 0)), specials)


DAY_MICROSECONDS = 86_400_000_000
LONGEST_TIMESTAMPS = ["290309-12-22 (BC) 00:00:00", "294247-01-10 04:00:54.775806"]

# Each family is drawn as often as it is listed here.
FAMILIES = [
    *[[_integer("INTEGER", 32), _integer("BIGINT", 64)]] * 4,
    *[[_integer("TINYINT", 8), _integer("SMALLINT", 16)]] * 2,
    [_integer(f"U{sql}", 8 << i, signed=False) for i, sql in enumerate(["TINYINT", "SMALLINT", "INTEGER", "BIGINT"])],
    [_integer("HUGEINT", 128), _integer("UHUGEINT", 128, signed=False), _decimal(38, 10), _decimal(19, 2)],
    *[[_decimal(4, 1), _decimal(9, 2), _decimal(15, 2), _decimal(18, 6), _decimal(18, 0)]] * 3,
    *[_reals("DOUBLE", 64, "1.7976931348623157e308", "5e-324")] * 2,
    _reals("FLOAT", 32, "3.4028235e38", "1e-45"),
    *[
        [
            _text(str),
            _text(lambda n: chr(65 + n // 26 % 26) + chr(65 + n % 26)),
            _text(lambda n: f"https://example.org/watch/channel/{n % 3}/{n:x}"),
            _text(lambda n: "p" * (28 + n % 7) + "é海q"[: n // 7 % 4]),
            _text(_sentence),
            _text(lambda n: (_sentence(n) + " ") * (n % 9)),
        ]
    ]
    * 4,
    *[
        [
            ValueType(
                "DATE",
                "date",
                -700_000,
                2_000_000,
                lambda n: str(date(2024, 2, 1) + timedelta(n)),
                ["infinity", "-infinity", "1970-01-01", "1969-12-31", "5877642-06-25 (BC)", "5881580-07-10"],
            )
        ]
    ]
    * 2,
    *[[_timestamp("TIMESTAMP", unit, LONGEST_TIMESTAMPS) for unit in (1, 1000, 60_000_000)]] * 2,
    [
        _timestamp("TIMESTAMPTZ", 1_000_000),
        _timestamp("TIMESTAMP_S", 1_000_000),
        _timestamp("TIMESTAMP_MS", 1000),
        _timestamp("TIMESTAMP_NS", 1, ["2001-01-01 00:00:00.123456789"]),
    ],
    [ValueType("BOOLEAN", "boolean", 0, 1, lambda n: str(n == 1), ["true", "false"])],
    [
        ValueType(
            "TIME",
            "other",
            0,
            DAY_MICROSECONDS - 1,
            lambda n: str((datetime.min + timedelta(microseconds=n)).time()),
            [str(time.min), "24:00:00"],
        ),
        ValueType(
            "INTERVAL",
            "interval",
            -(10**9),
            10**9,
            lambda n: f"{n % 3} months {n // 3 % 61} days {n // 183} hours",
            ["1 month", "30 days", "720 hours", "0 days", "-1 microsecond"],
        ),
        ValueType(
            "UUID",
            "other",
            0,
            (1 << 128) - 1,
            lambda n: str(uuid.UUID(int=n)),
            [str(uuid.UUID(int=n)) for n in (0, (1 << 127) - 1, 1 << 127, (1 << 128) - 1)],
        ),
        ValueType(
            "BLOB",
            "other",
            0,
            (1 << 64) - 1,
            lambda n: "".join(f"\\x{byte:02X}" for byte in n.to_bytes(8).rstrip(b"\0")),
            ["", "\\x00", "\\x00\\x00", "\\xFF" * 32, "\\xFF" * 33, "a" + "\\xFF" * 40],
        ),
        ValueType("ENUM('low', 'high', 'absent')", "other", 0, 1, ["low", "high"].__getitem__, ["absent"]),
        ValueType("JSON", "other", 0, 1 << 30, lambda n: f'{{"id": {n}, "tags": [{n % 3}]}}', ["null", '""', "[]"]),
    ],
    [
        _nested("INTEGER[]", _list, "[]", "[NULL]", str(list(range(3000)))),
        _nested("VARCHAR[][]", lambda n: _list(n, _list), "[]", "[[]]", "[NULL, [NULL]]"),
        _nested("SMALLINT[2]", lambda n: f"[{_element(n)}, {_element(n // 3)}]", "[NULL, NULL]"),
        _nested("STRUCT(a INTEGER, b VARCHAR)", _pair, "{a: NULL, b: NULL}"),
        _nested("STRUCT(a BIGINT, b STRUCT(a INTEGER, b VARCHAR)[])", lambda n: f"{{a: {n}, b: {_list(n, _pair)}}}"),
        _nested("MAP(VARCHAR, INTEGER[])", lambda n: f"{{k{n % 4}={_list(n // 2)}, z={_list(n // 9)}}}", "{}"),
    ],
]


def _window(random, kind):
    """A range of the type's numbers, of any bit width, near zero or at either end, and sometimes with a stride."""
    stride = random.choice([1, 1, 1, 1, 10, 1000, 4096]) if kind.high > 1 << 20 else 1
    most_bits = (kind.high - kind.low).bit_length()
    bits = random.randint(1, most_bits if random.random() < 0.4 else min(most_bits, 12))
    span = min((1 << bits) * stride, kind.high - kind.low + 1)
    start = random.choice(
        [0, 0, 0, 1, -span // 2, -span // 2, kind.low, kind.high, random.randint(kind.low, kind.high)]
    )
    start = max(kind.low, min(start, kind.high + 1 - span))
    return lambda: random.randrange(start, start + span, stride)


def _numbers(random, kind, rows):
    draw = _window(random, kind)
    match random.choice(["constant", "runs", "few", "few", "skewed", "sorted", "steps", "random", "outliers", "mixed"]):
        case "constant":
            return [draw()] * rows
        case "runs":
            numbers, longest = [], random.choice([4, 100, 3000])
            while len(numbers) < rows:
                numbers += [draw()] * random.randint(1, longest)
            return numbers[:rows]
        case "few":
            return random.choices([draw() for _ in range(random.choice([2, 3, 5, 16, 17, 255, 257]))], k=rows)
        case "skewed":
            return random.choices([draw() for _ in range(500)], [rank**-1.5 for rank in range(1, 501)], k=rows)
        case "sorted":
            return sorted((draw() for _ in range(rows)), reverse=random.random() < 0.2)
        case "steps":
            steps = random.choices(random.choice([[1], [0, 1], [7], [-1, 1, 2], range(1000)]), k=rows)
            return [max(kind.low, min(n, kind.high)) for n in accumulate(steps, initial=draw())][1:]
        case "outliers":
            return [random.randint(kind.low, kind.high) if random.random() < 0.002 else draw() for _ in range(rows)]
        case "mixed":
            first = random.randint(0, rows)
            return _numbers(random, kind, first) + _numbers(random, kind, rows - first)
        case _:
            return [draw() for _ in range(rows)]


def _scatter(random, values, choices):
    """Overwrites one value, a few, half or a long stretch of them with `choices`."""
    rows = len(values)
    start = random.randint(0, rows)
    stretch = random.choice([range(start), range(start, rows), range(start, min(rows, start + 4200))])
    count = min(rows, random.choice([1, 3, rows // 50, rows // 2]))
    for row in stretch if random.random() < 0.2 else random.sample(range(rows), count):
        values[row] = random.choice(choices)


def random_type(random, is_everyday):
    """Everyday types and values are those that the native engine takes on, since it can prove that none overflows."""
    kind = random.choice(random.choice(FAMILIES))
    if not is_everyday or kind.family in ("real", "text", "boolean"):
        return kind
    if kind.family in ("integer", "decimal"):
        reach = 1 << random.choice([7, 15, 20, 31])
        return replace(kind, low=max(kind.low, -reach), high=min(kind.high, reach), specials=["0"])
    return replace(kind, specials=["1969-12-31"]) if kind.sql in ("DATE", "TIMESTAMP") else random_type(random, True)


def random_values(random, kind, rows):
    """Returns the column's values as text or None, and constants in and beside them to compare it with."""
    numbers = _numbers(random, kind, rows)
    spelled = {n: kind.spell(n) for n in set(numbers)}
    values = [spelled[n] for n in numbers]

    landmarks = [min(numbers), max(numbers), *random.choices(numbers, k=8)] if numbers else [kind.low]
    constants = [kind.spell(max(kind.low, min(n + offset, kind.high))) for n in landmarks for offset in (-1, 0, 0, 1)]
    specials = random.sample(kind.specials, min(len(kind.specials), random.randint(1, 4)))
    if specials and random.random() < 0.35:
        # Many copies of a very long value would only make the test slow.
        _scatter(random, values, [special for special in specials if len(special) < 100 or rows < 3000] or [None])
        constants += specials * 2
    if random.random() < 0.45:
        _scatter(random, values, [None])
    if random.random() < 0.02:
        values = [None] * rows
    return values, constants + specials
