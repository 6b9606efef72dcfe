"""What fitted models of both kinds do with the content of a model file."""

from collections.abc import Collection
from typing import Any, Self

from .. import _core
from .._base.errors import ModelFileError


def deserialise(content: bytes, source: object) -> Any:
    """The core says what is wrong with a model file, but not which file it is."""
    try:
        return _core.deserialise(content)
    except _core.ModelFileError as error:
        raise ModelFileError(f"Cannot load {source}: {error}.") from None


class Stored:
    """Wraps a model of the core, and reads the notes that it keeps for Python."""

    notes: Any  # with frame_kind, roles, n_parameters and total_weight
    columns: Collection[str]  # those that queries read

    def __init__(self, model: Any) -> None:
        self.model = model

    @classmethod
    def loaded(cls, model: Any, source: object) -> Self:
        try:
            return cls(model)
        except (LookupError, TypeError, ValueError) as error:
            raise ModelFileError(f"Cannot load {source}: its notes are damaged.") from error

    @classmethod
    def from_bytes(cls, content: bytes, source: object = "the model") -> Self:
        return cls.loaded(deserialise(content, source), source)

    def roles_in(self, names: Collection[str], **given: str | None) -> dict[str, str | None]:
        """The weight or group that was given, or else the fitted one if it is among `names`."""
        usual = {role: name for role, name in self.notes.roles.items() if name in names}
        return {role: usual.get(role) if name is None else name for role, name in given.items()}

    def to_bytes(self) -> bytes:
        return bytes(self.model.serialise())

    def __reduce__(self) -> tuple[object, ...]:
        return self.from_bytes, (self.to_bytes(),)
