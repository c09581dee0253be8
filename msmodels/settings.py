"""How settings are declared: a name, a type with its constraints, a default and a docstring.

An estimator's constructor, its ``help()``, its validation and its command-line flags all follow from one
class of such declarations. Those classes import neither NumPy nor scikit-learn, so flags are parsed quickly.
"""

import ast
import inspect
import textwrap
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, make_dataclass
from functools import cache
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, TypeVar, dataclass_transform, get_args, get_origin

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    SkipValidation,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    create_model,
)

Class = TypeVar("Class", bound=type)

_WORDING = {
    "greater than or equal to": "at least",
    "less than or equal to": "at most",
    "valid integer": "whole number",
    "valid ": "",
}


class Options(BaseModel):
    """A group of settings: a card in the Prefect UI, and plain flags on the command line."""

    model_config = ConfigDict(frozen=True, extra="forbid", use_attribute_docstrings=True, allow_inf_nan=False)


def _absolute_if_folder(source: str | None, info: ValidationInfo) -> str | None:
    """A folder becomes absolute, because workers run elsewhere. A hub name stays as it is."""
    if not source:
        return None
    folder = (info.context or {}).get("folder", Path()) / Path(source).expanduser()
    return str(folder.resolve()) if folder.is_dir() else source


BackboneName = Annotated[str | None, AfterValidator(_absolute_if_folder)]
Count = Annotated[int, Field(ge=1)]
Orientation = Literal["auto", "any", "upright"]


@dataclass(frozen=True, eq=False)
class Flag:
    """In a parameter's annotation, how its flag differs from it. Most parameters need none.

    With ``default=None`` the flag may be left empty, and is then not passed to the estimator.
    ``to_parameter`` converts the flag's value to the parameter's.
    """

    name: str | None = None
    type: Any = None
    default: Any = ...
    help: str | None = None
    to_parameter: Callable[[Any], Any] = lambda value: value


NO_FLAG = Flag()
"""Marks a parameter that only Python can set, or that a flow takes from another of its settings."""


@dataclass(frozen=True)
class _Parameter:
    name: str
    annotation: Any
    type_text: str
    default: Any
    description: str

    @property
    def markers(self) -> tuple[Any, ...]:
        return getattr(self.annotation, "__metadata__", ())

    @property
    def flag(self) -> Flag:
        return next((marker for marker in self.markers if isinstance(marker, Flag)), Flag())


@cache
def _parameters(declaration: type) -> list[_Parameter]:
    """Python discards the docstrings of attributes, so they are read from the source."""
    definition: Any = ast.parse(inspect.getsource(declaration)).body[0]
    found = []
    for line, following in pairwise([*definition.body, None]):
        if isinstance(line, ast.AnnAssign):
            name, written = ast.unparse(line.target), line.annotation
            if not isinstance(following, ast.Expr):
                raise TypeError(f"{declaration.__name__}.{name} needs a docstring.")
            if ast.unparse(written).startswith("Annotated["):
                written = written.slice.elts[0]  # type: ignore[attr-defined]
            annotation, default = declaration.__annotations__[name], getattr(declaration, name)
            description = " ".join(ast.literal_eval(following.value).split())
            found.append(_Parameter(name, annotation, ast.unparse(written).strip("'"), default, description))
    return found


@dataclass_transform(eq_default=False)
def estimator_parameters(*, kw_only: bool = False) -> Callable[[Class], Class]:
    """Give a class of declarations a constructor that only stores its arguments, for an estimator to inherit.

    The class does not become a dataclass, because model files and cache keys take a dataclass to be its
    fields alone, and an estimator also holds what it has learned.
    """

    def decorate(declaration: Any) -> Any:
        fields = [(each.name, each.type_text, each.default) for each in _parameters(declaration)]
        declaration.__init__ = vars(make_dataclass(declaration.__name__, fields, kw_only=kw_only))["__init__"]
        return declaration

    return decorate


def document_parameters(estimator: Class) -> Class:
    """Put the parameters that the estimator's base class declares in its docstring, before the attributes."""
    lines = ["Parameters", "-" * len("Parameters")]
    for each in _parameters(next(base for base in estimator.__mro__[1:] if not hasattr(base, "fit"))):
        is_choice = get_origin(each.annotation) is Literal
        kind = " or ".join(map(repr, get_args(each.annotation))) if is_choice else each.type_text
        lines.append(f"{each.name} : {kind}, default={each.default!r}")
        lines.append(textwrap.indent(textwrap.fill(each.description, 100), "    "))
    summary, heading, attributes = inspect.cleandoc(estimator.__doc__ or "").partition("\nAttributes\n")
    estimator.__doc__ = "\n".join([summary, *lines, heading + attributes])
    return estimator


def parameter_problems(declaration: type, values: Mapping[str, Any]) -> Iterator[str]:
    """A sentence for each value that does not fit its annotation.

    Parameters marked `SkipValidation` are left to the code that interprets them.
    """
    for each in _parameters(declaration):
        if SkipValidation in each.markers:
            continue
        try:
            TypeAdapter(each.annotation).validate_python(_without_numpy(values[each.name]), strict=True)
        except ValidationError as error:
            yield f"{each.name} must be {_expected(error)}, but is {values[each.name]!r}."


def _without_numpy(value: Any) -> Any:
    """A grid search passes NumPy's numbers and arrays, which pydantic does not take for Python's."""
    if isinstance(value, list | tuple | range):
        return [_without_numpy(item) for item in value]
    return value.tolist() if hasattr(value, "tolist") else value


def _expected(error: ValidationError) -> str:
    """What pydantic says that the value should be. It has an error for each wrong item or union member."""
    details = error.errors()
    phrases = dict.fromkeys(
        "a list" if "Sequence" in detail["msg"] else detail["msg"].split("should be ")[-1]
        for detail in details
    )
    in_items = all(detail["loc"] and isinstance(detail["loc"][0], int) for detail in details)
    text = (" and " if in_items else " or ").join(phrases)
    for theirs, ours in _WORDING.items():
        text = text.replace(theirs, ours)
    return text


class EstimatorFlags(Options):
    """The settings by which a command sets an estimator's parameters."""

    _by_flag: ClassVar[dict[str, _Parameter]]

    def parameters(self) -> dict[str, Any]:
        """The estimator's arguments, for the flags that are not empty."""
        return {
            each.name: each.flag.to_parameter(value)
            for name, each in self._by_flag.items()
            if (value := getattr(self, name)) is not None
        }


def flags_of(declaration: type) -> Any:
    """A subclass of `EstimatorFlags` with a field for each parameter that has a flag."""
    by_flag = {
        each.flag.name or each.name: each for each in _parameters(declaration) if each.flag is not NO_FLAG
    }
    fields: dict[str, Any] = {}
    for name, each in by_flag.items():
        kind = each.flag.type or each.annotation
        default = each.default if each.flag.default is ... else each.flag.default
        field = Field(default, description=each.flag.help or each.description)
        fields[name] = (kind | None if default is None else kind), field
    flags = create_model(f"{declaration.__name__}Flags", __base__=EstimatorFlags, **fields)
    flags._by_flag = by_flag
    return flags
