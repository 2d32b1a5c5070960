"""What the fuzzers of YAML files share."""

import contextlib
import io

from hypothesis import strategies as st

from tests.fuzz.harness import damaged_bytes

BOMB = "[&a0 [x, x], " + ", ".join(f"&a{n + 1} [*a{n}, *a{n}]" for n in range(40)) + "]"
MERGE_BOMB = "[&m0 {x: 1}, " + ", ".join(f"&m{n + 1} {{<<: [*m{n}, *m{n}]}}" for n in range(28)) + "]"
ODD_YAML = [
    *("[" * 70 + "]" * 70, "{a: " * 2000, "&loop [*loop]", "&loop {<<: *loop}", "*nowhere", "{[a]: b}", "{<<: 1}"),
    *("!!binary aGk=", "!!set {a}", "!!int ''", "!!bool maybe", "!!timestamp soon", "!!python/name:len ''", "="),
    *("2030-13-45", "1:" * 300 + "1.5", "0x" + "f" * 4000, "1e999", ".nan", "~", "[]", "{}", "true", "-1"),
    *(r'"\UFFFFFFFF"', r'"\U00110000"', r'"\ud800"', r'"\0"', r'"a\nb"', "é"),
]


def with_value(text, line, value):
    """Replace the value on one line, and remove what was nested under that line."""
    lines = text.splitlines()
    key = lines[line].partition(":")[0]
    indent, rest = len(key) - len(key.lstrip(" -")), lines[line + 1 :]
    while rest and rest[0].startswith((" " * (indent + 1), " " * indent + "-")):
        del rest[0]
    return "\n".join([*lines[:line], f"{key}: {value}", *rest, ""])


def damaged_yaml(text):
    """Generate damaged copies that are mostly still YAML, so that the damage gets past the scanner."""
    lines = st.integers(0, len(text.splitlines()) - 1)
    odd = st.builds(with_value, st.just(text), lines, st.sampled_from(ODD_YAML)).map(str.encode)
    return odd | damaged_bytes(text.encode())


def printed(command):
    """Run the command, and return its standard output."""
    output = io.TextIOWrapper(io.BytesIO())
    with contextlib.redirect_stdout(output), contextlib.redirect_stderr(io.StringIO()):
        command()
    return output.buffer.getvalue()
