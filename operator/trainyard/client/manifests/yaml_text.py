"""Reading and writing YAML as kubectl does: with JSON's types only, and with 1e-3 as a number."""

import re
import sys
from typing import Any

import yaml

MAX_DEPTH = 64
MAX_VALUES = 200_000
MAX_CHARACTERS = 16 * 2**20
TOO_DEEP = f"it is nested more than {MAX_DEPTH} deep"
TAG = "tag:yaml.org,2002:"


class _Loader(yaml.SafeLoader):
    depth = 0

    def compose_node(self, parent: Any, index: Any) -> Any:
        self.depth += 1
        if self.depth > MAX_DEPTH + 1:  # the document itself is at the depth 0
            raise ValueError(f"line {self.line + 1}: {TOO_DEEP}")
        node = super().compose_node(parent, index)
        self.depth -= 1
        return node


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True

    def represent_text(self, text: str) -> yaml.Node:
        """Put text in quotes if kubectl, unlike PyYAML, would take it for a number or a truth value."""
        odd = re.fullmatch(r"[yYnN]|[-+]?(0[oO][0-7_]+|[0-9_.]+([eE][-+]?[0-9]+)?)", text)
        style = '"' if odd or re.search("[\x85\u2028\u2029]", text) else "|" if "\n" in text else None
        return self.represent_scalar(f"{TAG}str", text, style)


_SCALARS = yaml.constructor.SafeConstructor()
_EXPONENT = re.compile(r"[-+]?([0-9]+(\.[0-9]*)?|\.[0-9]+)[eE][-+]?[0-9]+$")
_Loader.add_implicit_resolver(f"{TAG}float", _EXPONENT, list("-+.0123456789"))
_Dumper.add_representer(str, _Dumper.represent_text)


def dump(documents: list[Any]) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=120)


def load(text: str) -> list[Any]:
    """Return the documents in a text, or raise ValueError with the line and the problem."""
    try:
        return [_build(node) for node in compose(text)]
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        advice = " (indent with spaces, not tabs)" if "'\\t'" in str(error.problem) else ""
        raise ValueError(f"{line}it is not valid YAML: {error.problem}{advice}") from None
    except yaml.YAMLError as error:
        raise ValueError(f"it is not valid YAML: {str(error).splitlines()[0]}") from None


def compose(text: str | bytes) -> list[yaml.Node]:
    """Return each document's nodes, which are safe to expand. Raise YAMLError, or ValueError past a limit."""
    try:
        documents = list(yaml.compose_all(text, _Loader))
    except OverflowError:
        raise yaml.YAMLError("an escape names no character") from None
    values = characters = 0
    pending = [(node, 0) for node in documents]
    while pending:
        node, depth = pending.pop()
        if isinstance(node, yaml.ScalarNode):
            characters += len(node.value)
        elif isinstance(node, yaml.SequenceNode):
            pending += [(item, depth + 1) for item in node.value]
        else:
            pending += [(part, depth + 1) for pair in node.value for part in pair]
            values -= len(node.value)  # a key is no value
        values += 1
        if depth > MAX_DEPTH:
            raise _at(node, TOO_DEEP)
        if values > MAX_VALUES or characters > MAX_CHARACTERS:
            raise _at(node, f"with its aliases expanded, it has more than {MAX_VALUES:,} values or 16 MiB")
    return documents


def is_finite(number: float) -> bool:
    """Say whether the number fits a double, which is what a large whole number becomes for kubectl."""
    return abs(number) <= sys.float_info.max


def _build(node: yaml.Node) -> Any:
    """Return a node's value, with a copy in place of each alias."""
    if isinstance(node, yaml.SequenceNode):
        return [_build(item) for item in node.value]
    return _mapping(node) if isinstance(node, yaml.MappingNode) else _scalar(node)


def _mapping(node: yaml.Node) -> dict[str, Any]:
    merged: list[Any] = []
    own: dict[str, Any] = {}
    for key, value in node.value:
        if not isinstance(key, yaml.ScalarNode):
            raise _at(key, "a key must be text (is this a template that was not filled in?)")
        built = _build(value)
        if key.tag == f"{TAG}merge":
            sources = built if isinstance(built, list) else [built]
            if not all(isinstance(source, dict) for source in sources):
                raise _at(key, "<< takes a mapping")
            merged += sources
        elif key.value in own:
            raise _at(key, f"the key {key.value} is given twice: keep one")
        else:
            own[key.value] = built
    return {key: value for source in (*reversed(merged), own) for key, value in source.items()}


def _scalar(node: Any) -> Any:
    kind = node.tag.removeprefix(TAG)
    if kind in ("str", "timestamp", "value", "merge") or (kind in ("int", "float") and ":" in node.value):
        return node.value
    if kind not in ("null", "bool", "int", "float"):
        raise _at(node, f"the tag {node.tag} has no meaning in a manifest")
    try:
        value = getattr(_SCALARS, f"construct_yaml_{kind}")(node)
    except (ValueError, LookupError):
        raise _at(node, f"{node.value[:40]} is not a valid {kind}") from None
    if kind in ("int", "float") and not is_finite(value):
        raise _at(node, f"{node.value[:40]} is not a finite number: put it in quotes if it is text")
    return value


def _at(node: yaml.Node, problem: str) -> ValueError:
    return ValueError(f"line {node.start_mark.line + 1}: {problem}")
