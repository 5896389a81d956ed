"""What the operations do alike with a dataset: finding its axes, and having its description follow."""

import shlex
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from wincli import notices
from wincli.errors import UsageError
from wincli.geometry.naming import find_axes
from wincli.metadata.dataset import Dataset, Variable, relinked
from wincli.metadata.grid_mappings import GridChanges, with_grids_updated
from wincli.metadata.keys import without_keys
from wincli.metadata.references import BOUNDS
from wincli.specs.axes import Axes
from wincli.wording import listed, named_few


class Result(NamedTuple):
    # Lazy, with no coordinates.
    variables: tuple[Variable, ...]
    # Adds the coordinates. That may read them and say what is lost, so only an output that keeps them asks.
    described: Callable[[], Dataset]
    # The input that the facts are about, and what the report and --json say.
    subject: Variable
    facts: dict[str, Any]
    # What each row stands for, if the rows are segments.
    labels: Variable | None = None
    # Whether the rows stand for other things than their own numbers, so that a preview must show those.
    has_keys: bool = False

    @classmethod
    def unchanged(cls, dataset: Dataset) -> "Result":
        return cls(dataset.variables, lambda: dataset, dataset.variables[0], {})


def shared_axes(axes: Axes | None, dataset: Dataset, default: Axes | None = None) -> tuple[Axes | None, bool]:
    """The axes as they apply to each variable, and whether a variable may lack some. None means all."""
    variables = dataset.variables
    if not variables[1:] or (axes and not axes.entries):
        return axes or default, False
    dims = dataset.dims
    if not (axes and axes.are_named):
        main, shapes = dataset.main_variables, {one.array.shape for one in variables} - {()}
        if dataset.is_picked or (dims == (None,) and len(shapes) == 1 and len(min(shapes)) == 1):
            return axes or default, False
        dims = dims if main[1:] else main[0].dims
        if None in dims or (main[1:] and dims[1:]):
            raise UsageError(_how_to_name(dataset))
        axes = axes or default or Axes(tuple(range(len(dims))))
    return axes._replace(
        entries=tuple(str(dims[axis or 0]) for axis in find_axes(axes, dims)), text=None
    ), True


def _how_to_name(dataset: Dataset) -> str:
    names = [variable.name for variable in dataset.variables]
    dims = list(filter(None, dataset.dims))
    by_name = f"Give the axes by name, as in --axes {listed(dims[-2:])}, or pick" if dims else "Pick"
    return (
        f"The input holds several arrays: {named_few(names)}. {by_name} some with --vars, or name one, as in "
        f"{shlex.quote(dataset.variables[0].label)}."
    )


def is_reducible(variable: Variable, dataset: Dataset) -> bool:
    """Among several variables, one that holds no numbers is dropped. Alone, it is refused later."""
    if variable.holds_numbers or not dataset.variables[1:]:
        return True
    notices.note(f"{variable.name} is left out: it holds no numbers, and lies along an axis that changes.")
    return False


def require_some(variables: Sequence[Variable]) -> None:
    if not variables:
        raise UsageError("No variable of numbers has all of these axes. Check --axes and --vars.")


def with_coordinates(
    dataset: Dataset,
    variables: tuple[Variable, ...],
    transform: Callable[[Variable], Variable | None],
    subject: Variable,
    changes: GridChanges,
    added: tuple[Variable, ...] = (),
) -> Dataset:
    """The results, with each coordinate transformed or dropped."""
    moved = {coordinate.name: transform(coordinate) for coordinate in dataset.coordinates}
    for owner in dataset.coordinates:
        for bounds in dataset.named_by(owner, BOUNDS) if not moved[owner.name] else ():
            moved[bounds.name] = None
    kept = [one for name, one in moved.items() if one and name not in {new.name for new in added}]
    names = {one.name for one in (*added, *kept)}
    if lost := [name for name in moved if name not in names]:
        notices.note(f"Left out, since they no longer fit the result: {named_few(lost)}.")
    # What lies in other files has not changed along with this one.
    attributes = without_keys(dataset.attributes, "external_variables")
    result = dataset._replace(variables=variables, coordinates=(*added, *kept), attributes=attributes)
    return relinked(with_grids_updated(dataset, result, subject, changes))


def in_place(dataset: Dataset, variables: tuple[Variable, ...]) -> Dataset:
    """For results on the input's own grid."""
    return relinked(dataset._replace(variables=variables))
