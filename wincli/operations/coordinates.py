"""Coordinates follow the data."""

from collections.abc import Callable, Collection

from wincli import notices
from wincli.metadata.attributes import without_transform
from wincli.metadata.dataset import Dataset, Variable, relinked


def followed(
    dataset: Dataset,
    variables: tuple[Variable, ...],
    changed: Collection[str | None],
    transform: Callable[[Variable], Variable | None],
    added: tuple[Variable, ...] = (),
) -> Dataset:
    """The results, with the coordinates copied, or transformed or dropped along a `changed` dimension."""
    kept = list(added)
    for coordinate in dataset.coordinates:
        if not set(changed) & set(coordinate.dims):
            attributes = without_transform(coordinate.attributes) if changed else coordinate.attributes
            kept.append(coordinate._replace(attributes=attributes))
        elif moved := transform(coordinate):
            kept.append(moved)
    names = {coordinate.name for coordinate in kept}
    if lost := [coordinate.name for coordinate in dataset.coordinates if coordinate.name not in names]:
        notices.note(f"Left out, since they no longer fit the result: {', '.join(lost)}.")
    return relinked(dataset._replace(variables=variables, coordinates=tuple(kept)))
