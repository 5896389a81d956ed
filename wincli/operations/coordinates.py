"""Coordinates follow the data."""

from collections.abc import Callable, Collection

from wincli import notices
from wincli.metadata.attributes import with_links_to, without_transform
from wincli.metadata.variable import Metadata, Variable
from wincli.operations.plan import Plan


def follow(
    plan: Plan,
    meta: Metadata,
    changed: Collection[str | None],
    transform: Callable[[Variable], Variable | None],
    added: tuple[Variable, ...] = (),
) -> Metadata:
    """Copy the coordinates, but `transform` or drop those that lie along a `changed` dimension."""
    kept = list(added)
    for coordinate in meta.coordinates:
        if not set(changed) & set(coordinate.meta.dims):
            attributes = (
                without_transform(coordinate.meta.attributes) if changed else coordinate.meta.attributes
            )
            # Copied ahead, because the output may be the very file that it comes from.
            kept.append(
                Variable(plan.unpack(coordinate.array), coordinate.meta._replace(attributes=attributes))
            )
        elif moved := transform(coordinate):
            kept.append(moved)
    names = {coordinate.meta.name for coordinate in kept}
    if lost := [
        str(coordinate.meta.name) for coordinate in meta.coordinates if coordinate.meta.name not in names
    ]:
        notices.note(f"Left out, since they no longer fit the result: {', '.join(lost)}.")

    def relinked(described: Metadata) -> Metadata:
        return described._replace(attributes=with_links_to(described.attributes, names))

    return relinked(meta)._replace(coordinates=tuple(one._replace(meta=relinked(one.meta)) for one in kept))
