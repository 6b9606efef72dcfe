"""What every public model has: its arguments, its fitted state, its file and its pickle."""

import pkgutil
from collections.abc import Iterator
from typing import Any, Self

from .._base.arrays import Floats
from .._base.errors import InputError, NotFittedError, nearest
from .._base.threads import thread_count
from .._frames.frame import Frame, installed_kind
from .._frames.roles import query_weights
from .._io.opening import Table, open_frame
from .._io.reading import is_file
from .._io.writing import FilePath, replacing
from .migrations import from_pickle_of_0_2
from .stored import Stored


class Shell[State: Stored]:
    # A model's own __init__ starts with `super().__init__(locals())`, and then checks the rest.

    _state: type[State]

    def __init__(self, arguments: dict[str, Any]) -> None:
        self._arguments = {
            name: list(value) if isinstance(value, Iterator) else value
            for name, value in arguments.items()
            if name not in ("self", "__class__")
        }
        self._model: State | None = None
        self.threads: int | None = arguments["threads"]
        self._threads()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The arguments that make an unfitted model like this one. `deep` changes nothing."""
        return {name: vars(self).get(name, value) for name, value in self._arguments.items()}

    def set_params(self, **arguments: Any) -> Self:
        """Change some arguments for the next `fit`. If one is refused, none is changed."""
        for name in arguments.keys() - self._arguments.keys():
            raise InputError(f"There is no argument {name!r}. {nearest(name, self._arguments)}")
        changed = self._public_class()(**self.get_params() | arguments)
        vars(self).update(vars(changed), _model=self._model)
        return self

    def save(self, path: FilePath) -> None:
        """Write a model file. An earlier file is replaced only once the new one is whole."""
        content = self._fitted.to_bytes()
        with replacing(path) as file:
            file.write(content)

    @property
    def n_parameters(self) -> int:
        """The number of parameters that `fit` estimated."""
        return int(self._fitted.notes.n_parameters)

    @property
    def total_weight(self) -> float:
        """The sum of the training weights, or the number of rows if there were none."""
        return float(self._fitted.notes.total_weight)

    def __sklearn_is_fitted__(self) -> bool:
        return self._model is not None

    def __sklearn_tags__(self) -> Any:
        """Only scikit-learn calls this, so it is there to import."""
        utils = pkgutil.resolve_name("sklearn.utils")
        return utils.Tags(None, utils.TargetTags(required=False))

    def __reduce__(self) -> tuple[object, ...]:
        public = self._public_class()
        attributes = {name: value for name, value in vars(self).items() if name[0] != "_"}
        arguments = {k: v for k, v in self._plain_arguments().items() if k not in attributes}
        content = None if self._model is None else self._model.to_bytes()
        subclass = None if type(self) is public else type(self)
        return restore, (public.__name__, content, arguments, subclass), attributes

    def __setstate__(self, attributes: dict[str, Any]) -> None:
        if "_declared" in attributes:
            self._start(*from_pickle_of_0_2(attributes))
        vars(self).update(attributes)

    def _start(self, arguments: dict[str, Any], content: bytes | None) -> None:
        self._public_class().__init__(self, **arguments)
        self._model = None if content is None else self._state.from_bytes(content)

    @classmethod
    def _public_class(cls) -> Any:
        """A user's subclass may take other arguments."""
        return next(each for each in cls.__mro__ if Shell in each.__bases__)

    def _plain_arguments(self) -> dict[str, Any]:
        """Without the package's classes, and without files that may be gone by the time."""
        return self.get_params()

    def _with(self, fitted: State) -> Self:
        model = object.__new__(type(self))
        vars(model).update(vars(self), _model=fitted)
        return model

    @property
    def _fitted(self) -> State:
        if self._model is None:
            raise NotFittedError("This model is not fitted yet. Call fit first.")
        return self._model

    @property
    def _kind(self) -> str:
        return installed_kind(self._fitted.notes.frame_kind)

    def _frame(self, trips: Table, *also_used: str | None) -> Frame:
        """A file is answered in the kind of frame that the model was fitted on."""
        used = {*self._fitted.columns, self._fitted.notes.roles["weight"], *also_used}
        frame = open_frame(trips, used=used.__contains__, threads=self.threads)
        return frame.as_kind(self._kind) if is_file(trips) else frame

    def _weights(self, frame: Frame, weight: str | None) -> Floats:
        return query_weights(
            frame, self._fitted.roles_in(frame.names, weight=weight)["weight"], None
        )

    @staticmethod
    def _check_y(trips: Any, y: object) -> None:
        """scikit-learn passes one. If it is a column of the table, it is learnt anyway."""
        if y is not None and getattr(y, "name", None) not in getattr(trips, "columns", ()):
            raise InputError("There is no separate y. Make it a column of the table.")

    def _threads(self) -> int:
        return thread_count(self.threads)


def restore(name: str, content: bytes | None, arguments: dict[str, Any], subclass: Any) -> Any:
    """The only private name that a model's pickle holds, so it keeps its place and arguments."""
    model = object.__new__(subclass or pkgutil.resolve_name(f"mdcrbm:{name}"))
    model._start(arguments, content)
    return model
