"""Handing a named tuple from kernel to kernel as one pointer.

numba passes a tuple field by field, which for a `Tree` is some eighty words at every call.
"""

from typing import Any

from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate


class _Reference(types.Type):
    def __init__(self, target: Any) -> None:
        self.target = target
        super().__init__(f"&{target.instance_class.__name__}")

    @property
    def key(self) -> Any:
        return self.target


class _Model(extending.models.PrimitiveModel):
    def __init__(self, models: Any, kind: _Reference) -> None:
        super().__init__(models, kind, models.lookup(kind.target).get_value_type().as_pointer())  # type: ignore[no-untyped-call]


class _Fields(AttributeTemplate):
    key = _Reference

    def generic_resolve(self, kind: _Reference, name: str) -> Any:  # type: ignore[override]
        return kind.target[kind.target.fields.index(name)]


def _read_field(context: Any, builder: Any, kind: _Reference, pointer: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, pointer, 0, kind.target.fields.index(name)))


def _by_reference(_: Any, target: Any) -> Any:
    """A stand-in with the tuple's fields, valid until the calling function returns."""

    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return cgutils.alloca_once_value(builder, values[0])

    return _Reference(target)(target), generate


extending.register_model(_Reference)(_Model)
extending.infer_getattr(_Fields)
extending.lower_getattr_generic(_Reference)(_read_field)
by_reference: Any = extending.intrinsic(_by_reference)
