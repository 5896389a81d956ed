"""Showing typer the fields of a group of flags, which a command takes as one parameter."""

import copy
import inspect
from collections.abc import Callable, Sequence
from typing import Annotated, Any, get_args


def _in_first_panel(parameter: inspect.Parameter) -> inspect.Parameter:
    kind, declared = get_args(parameter.annotation)
    declared = copy.copy(declared)
    declared.rich_help_panel = None
    return parameter.replace(annotation=Annotated[kind, declared])


def expand_groups(command: Callable[..., object], common: Sequence[str] = ()) -> Callable[..., object]:
    """The command, with each group of parameters replaced by its fields. The `common` ones lead its help."""
    own = inspect.signature(command).parameters
    groups = {
        name: kind for name, parameter in own.items() if hasattr(kind := parameter.annotation, "_fields")
    }
    parameters = []
    for name, parameter in own.items():
        fields = [
            inspect.Parameter(
                field,
                parameter.KEYWORD_ONLY,
                default=groups[name]._field_defaults[field],
                annotation=annotation,
            )
            for field, annotation in (groups[name].__annotations__.items() if name in groups else ())
        ]
        parameters += fields or [parameter.replace(kind=parameter.KEYWORD_ONLY)]
    by_name = {parameter.name: parameter for parameter in parameters}
    parameters = [*(_in_first_panel(by_name.pop(name)) for name in common), *by_name.values()]

    def expanded(**values: Any) -> object:
        grouped = {
            name: group(*(values.pop(field) for field in group._fields)) for name, group in groups.items()
        }
        return command(**values, **grouped)

    expanded.__doc__ = command.__doc__
    expanded.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    expanded.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return expanded
