"""The stand-ins for objects that a warm cluster's ranks keep, and for their methods."""

from collections.abc import Callable
from typing import Any

from trainyard.client.calls.values import Remote

CallMethod = Callable[[Callable[..., Any], tuple[Any, ...], dict[str, Any]], Any]


class RemoteObject(Remote):
    """Stands for an object on every rank. A method runs on all, and returns rank 0's value."""

    def __init__(self, key: str, name: str, check: Callable[[], None], call: CallMethod) -> None:
        super().__init__(key, None, check)
        self._name, self._call = name, call

    def __getattr__(self, name: str) -> "RemoteMethod":
        if name.startswith("_"):  # such as the names by which a notebook asks how to display a value
            raise AttributeError(name)
        return RemoteMethod(self, name)

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        return RemoteMethod(self, "__call__")(*arguments, **named)

    def __repr__(self) -> str:
        return f"<{self._name}, on a warm cluster>"


class RemoteMethod(Remote):
    def __init__(self, owner: RemoteObject, name: str) -> None:
        super().__init__(owner._key, name, owner._check)
        self._owner, self.__qualname__ = owner, f"{owner._name}.{name}"

    def __call__(self, /, *arguments: Any, **named: Any) -> Any:
        return self._owner._call(self, arguments, named)

    def __repr__(self) -> str:
        return f"<{self.__qualname__}, remote. Call it, or read it with run(getattr, object, {self._attribute!r})>"
