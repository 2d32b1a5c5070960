"""A trainer's parameters, from the operator's JSON and from flags that are generated from its model."""

import argparse
import json
from collections.abc import Sequence
from typing import Any, NoReturn, TypeVar, get_origin

from pydantic import ValidationError

from trainyard.api.model import Model
from trainyard_agent import JobError
from trainyard_checkpoint.storage.errors import INVALID_PARAMETERS

P = TypeVar("P", bound=Model)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise JobError(INVALID_PARAMETERS, f"{message}. See --help")


def parse(model: type[P], arguments: Sequence[str] | None = None) -> P:
    """Return the parameters, checked by the model. Flags override --parameters."""
    parser = _parser(model)
    namespace, unknown = parser.parse_known_args(arguments)
    if unknown:  # only the flags are quoted, since a value may be a credential
        flags = [word.partition("=")[0] for word in unknown if word.startswith("--")]
        parser.error(f"unknown flag {', '.join(flags)}" if flags else "a value was given without its flag")
    given = vars(namespace)
    aliases = {name: field.alias or name for name, field in model.model_fields.items()}
    values = {aliases.get(name, name): value for name, value in _object(given.pop("parameters")).items()}
    try:
        return model.model_validate(values | given)
    except ValidationError as error:
        parser.error("; ".join(f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}" for fault in error.errors()))


def _parser(model: type[Model]) -> _Parser:
    program = f"python -m trainyard_trainers.{model.__name__.lower()}"
    parser = _Parser(prog=program, description=model.__doc__, allow_abbrev=False)
    parser.add_argument("--parameters", default="{}", metavar="JSON", help="The parameters as one camelCase object.")
    for name, field in model.model_fields.items():
        default = "" if field.is_required() or field.default is None else f" Default: {field.default}."
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            dest=field.alias,
            default=argparse.SUPPRESS,
            type=_items if get_origin(field.annotation) is list else str,
            metavar=name.upper(),
            help=f"{field.description}{default}".replace("%", "%%"),
        )
    return parser


def _items(text: str) -> list[str]:
    """Split a list's flag at commas or spaces, with or without brackets around it."""
    return text.strip().strip("[]").replace(",", " ").split()


def _object(text: str) -> dict[str, Any]:
    try:
        value = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise JobError(INVALID_PARAMETERS, f"--parameters is not JSON: {error}") from None
    if not isinstance(value, dict):
        raise JobError(INVALID_PARAMETERS, '--parameters must be a JSON object, such as {"epochs": 3}')
    return value
