"""A document that remembers which of its fields were used, so that none can vanish unnamed."""

import json
from collections.abc import Iterator
from typing import Any, Self, TypeVar

from trainyard.api.model import Json

T = TypeVar("T")
MAX_ENTRIES = 1000
"""The most entries that a list of mappings, such as volumes, may have. They are compared with each other."""
NO_COUNTERPART = "a TrainingJob has no such field"
_WORDS = {dict: "a mapping", list: "a list", str: "text", int: "a whole number", bool: "true or false"}


def filled(values: Json) -> Json:
    """Return the mapping without the keys whose values are null or empty."""
    return {key: value for key, value in values.items() if value not in (None, {}, [])}


class Field:
    """A place in a document. `value` only looks; `take` and the typed readers count the field as carried over."""

    def __init__(self, value: Any, path: str) -> None:
        self.value, self.path = value, path
        self._children: dict[str | int, Field] = {}
        self._taken = self._dropped = False
        self._remarks: list[str] = []

    @classmethod
    def of(cls, document: object, path: str = "") -> Self:
        """Return a copy of a document as the API server would see it: dates are text, and a null is no field."""
        try:
            text = json.dumps(document, default=str, allow_nan=False, ensure_ascii=False)
            text = text.encode("utf-16", "surrogatepass").decode("utf-16")  # joins the pairs that JSON's escapes leave
        except (TypeError, ValueError) as error:
            raise ValueError(f"{path or 'the document'} is not plain data: {error}") from None
        return cls(json.loads(text, object_hook=lambda o: {k: v for k, v in o.items() if v is not None}), path)

    def __bool__(self) -> bool:
        return self.value not in (None, {}, [])

    def __getitem__(self, key: str) -> "Field":
        value = (self.peek(dict) or {}).get(key)
        step = f".{key}" if key.replace("-", "_").isidentifier() else f"[{json.dumps(key)}]"
        return self._children.setdefault(key, Field(value, (self.path + step).removeprefix(".")))

    def entries(self) -> dict[str, "Field"]:
        return {key: self[key] for key in self.peek(dict) or {}}

    def items(self) -> list["Field"]:
        if self._holds_mappings() and len(self.value) > MAX_ENTRIES:
            raise ValueError(f"{self.path} has more than {MAX_ENTRIES:,} entries")
        values = enumerate(self.peek(list) or [])
        return [self._children.setdefault(index, Field(value, f"{self.path}[{index}]")) for index, value in values]

    def required(self) -> Self:
        if not self:
            raise ValueError(f"{self.path} is missing")
        return self

    def peek(self, kind: type[T]) -> T | None:
        """Return the value, checked for its type, without counting the field as carried over."""
        if self.value is None or type(self.value) is kind:
            return self.value
        raise ValueError(f"{self.path or 'the document'} must be {_WORDS[kind]}")

    def take(self) -> Any:
        """Count the field as carried over, and return its value without the parts that have been dropped."""
        self._taken = True
        if isinstance(self.value, dict):
            return {key: field.take() for key, field in self.entries().items() if not field._dropped}
        if isinstance(self.value, list):
            return [field.take() for field in self.items() if not field._dropped]
        return self.value

    def text(self) -> str | None:
        self._taken = True
        return self.peek(str)

    def flag(self) -> bool | None:
        self._taken = True
        return self.peek(bool)

    def count(self) -> int | None:
        self._taken = True
        if (number := self.peek(int)) is not None and number < 0:
            raise ValueError(f"{self.path} must not be negative")
        return number

    def words(self) -> list[str]:
        return [item.required().text() or "" for item in self.items()]

    def drop(self, reason: str, even_if_empty: bool = False) -> None:
        """Leave the field out, and keep the reason to tell the user."""
        self._dropped = True
        if self or even_if_empty:
            self._remarks = [reason]

    def remark(self, text: str) -> None:
        """Note how the field's meaning changes, without deciding whether the field is carried over."""
        self._remarks.append(text)

    def parsed_as(self, value: object) -> "Field":
        """Replace this field's text with the document that the text holds, whose fields are then tracked as well."""
        self.value = Field.of(value, self.path).value
        return self

    def default_to(self, value: object) -> None:
        """Give the field a value if the document gave it none."""
        if self.value is None:
            self.value = value

    def follow(self, other: "Field", reason: str) -> None:
        """Count this field as carried over where it equals `other`, which is converted in its place. Drop the rest."""
        if self.value == other.value or not (self or other):
            self._taken = True
        elif isinstance(self.value, dict) and isinstance(other.value, dict):
            for key in self.value | other.value:
                self[key].follow(other[key], reason)
        elif self._holds_mappings() and other._holds_mappings() and len(self.value) == len(other.value):
            for mine, theirs in zip(self.items(), other.items(), strict=True):
                mine.follow(theirs, reason)
        else:
            self._dropped, self._remarks = True, [reason]

    def left_behind(self) -> Iterator[str]:
        """Yield a line for each field at or under this one that was not carried over as it was."""
        yield from (f"{self.path}: {remark}" for remark in self._remarks)
        if self._dropped:
            return
        if self and not self._taken and not any(child._touched() for child in self._children.values()):
            yield f"{self.path}: {NO_COUNTERPART}"
            return
        rest = self.entries().values() if isinstance(self.value, dict) else []
        rest = self.items() if isinstance(self.value, list) else rest
        for child in self._children.values() if self._taken else dict.fromkeys([*rest, *self._children.values()]):
            if child._touched() or not self._taken:
                yield from child.left_behind()

    def _touched(self) -> bool:
        decided = self._taken or self._dropped or bool(self._remarks)
        return decided or any(child._touched() for child in self._children.values())

    def _holds_mappings(self) -> bool:
        return isinstance(self.value, list) and all(isinstance(item, dict) for item in self.value)
