"""A mypy plugin that gives `Record.but(**changes)` and its wrappers one typed keyword for each field."""

from collections.abc import Callable

from mypy.nodes import ARG_NAMED_OPT, ARG_STAR2, TypeInfo, Var
from mypy.plugin import FunctionSigContext, MethodSigContext, Plugin
from mypy.types import CallableType, Instance, get_proper_type

RECORD = "trainyard.api.model.Record"
WRAPPERS = {
    "trainyard.controller.group.with_group": "trainyard.api.group.Group",
    "trainyard.controller.ray.record.with_ray": "trainyard.api.group.RayGroup",
}


class RecordPlugin(Plugin):
    def get_method_signature_hook(self, fullname: str) -> Callable[[MethodSigContext], CallableType] | None:
        return _of_method if fullname.endswith(".but") else None

    def get_function_signature_hook(self, fullname: str) -> Callable[[FunctionSigContext], CallableType] | None:
        record = self.lookup_fully_qualified(WRAPPERS[fullname]) if fullname in WRAPPERS else None
        if record and isinstance(info := record.node, TypeInfo):
            return lambda context: _with_fields(context.default_signature, info)
        return None


def _of_method(context: MethodSigContext) -> CallableType:
    receiver = get_proper_type(context.type)
    if isinstance(receiver, Instance) and receiver.type.has_base(RECORD):
        return _with_fields(context.default_signature, receiver.type)
    return context.default_signature


def _with_fields(signature: CallableType, record: TypeInfo) -> CallableType:
    """Return the signature with the record's fields in place of its `**changes`."""
    fields = {
        name: symbol.node.type
        for base in reversed(record.mro)
        if base.has_base(RECORD)
        for name, symbol in base.names.items()
        if isinstance(symbol.node, Var) and symbol.node.type and not symbol.node.is_classvar
    }
    kept = signature.arg_kinds.index(ARG_STAR2)
    return signature.copy_modified(
        arg_names=[*signature.arg_names[:kept], *fields],
        arg_types=[*signature.arg_types[:kept], *fields.values()],
        arg_kinds=[*signature.arg_kinds[:kept], *[ARG_NAMED_OPT] * len(fields)],
    )


def plugin(version: str) -> type[Plugin]:
    return RecordPlugin
