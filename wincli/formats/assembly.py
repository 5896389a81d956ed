"""From the entries of a container to a dataset: one array or several, with what describes them."""

import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

from wincli import notices
from wincli.conventions.datasets import decode
from wincli.conventions.history import portable
from wincli.conventions.references import DESCRIBING, referenced, search_paths, with_references
from wincli.conventions.stored import StoredArray, StoredDataset
from wincli.errors import UsageError, WincliError
from wincli.formats.address import rooted
from wincli.formats.container import BARE_DIMENSION, NOT_A_COORDINATE, Container, Entry, main_arrays
from wincli.formats.tiff.raw_keys import migrated
from wincli.geometry.boxes import whole
from wincli.model.dataset import Dataset
from wincli.sources import Unreadable
from wincli.specs.variables import VariablesSpec
from wincli.views.selected import selected


def assemble(container: Container, name: str | None, wanted: VariablesSpec) -> Dataset:
    """Return what an address means. `name` is that of an array or a group."""
    given, name = name, name if wanted.names else container.meant_by(name)
    group, is_array = rooted(name), bool(name and container.find(name))
    if wanted.names and is_array:
        raise UsageError(f"{container.address(name)} names one array, so --vars has none to pick. Drop one.")
    owner = group if is_array else posixpath.join(group, wanted.names[0] if wanted.names else "_")
    keys, operands = (
        _entries_named(container, owner, names)
        for names in (wanted.keys, (*wanted.operands, *container.date_columns))
    )
    assembly_of = partial(_Assembly, container, keys=keys, operands=operands)
    if wanted.names:
        picked = [container.choose(posixpath.join(group, one)) for one in wanted.names]
        return assembly_of(group if len(picked) > 1 else None, picked).dataset().replace(is_picked=True)
    may_be_whole = wanted.extent != "one" and not is_array
    main = container.main_name(group) if may_be_whole else None
    if may_be_whole and not (main and wanted.extent == "main"):
        group = posixpath.dirname(main) if main and wanted.extent == "group" else group
        inside = container.entries_in(group)
        chosen = _data_arrays(inside, container.group_attributes(group), keys)
        if len(chosen) > 1 or (chosen and chosen[0].name and wanted.extent == "all"):
            assembly = assembly_of(group, chosen)
            with notices.collect() as said:
                for entry in inside:
                    assembly.take_other(entry)
            dataset = assembly.dataset(container.groups(group))
            return dataset.replace(main=main and posixpath.relpath(main, group), remarks=(said,))
    others = _data_arrays(container.entries_in(name), {}, keys) if keys and not is_array else []
    dataset = assembly_of(None, others if len(others) == 1 else [container.choose(name)]).dataset()
    attachments = container.attachments(given) if wanted.extent == "all" and name != given else []
    attached = (
        _Assembly(container, None, [entry]).dataset().variables[0].replace(name=path)
        for path, entry in attachments
    )
    return dataset.replace(attached=tuple(attached))


def _entries_named(container: Container, owner: str, names: Sequence[str]) -> list[Entry]:
    """Return the arrays that these names mean from where `owner` lies, as far as there are any."""
    found = (
        next(filter(None, map(container.find, search_paths(owner, name))), None)
        for name in names
        if name and container.has_names
    )
    return list({entry.path: entry for entry in found if entry}.values())


def _data_arrays(entries: list[Entry], group_attributes: Mapping[str, Any], keys: list[Entry]) -> list[Entry]:
    """Return the entries that are data, rather than coordinates or keys."""
    # xarray lists on the group the coordinates that no variable has.
    unattached, by_path = referenced(group_attributes, ["coordinates"]), {one.path: one for one in entries}
    # The terms of a formula that vary only as its coordinate does are coordinates too.
    terms = {
        term.name
        for owner in entries
        for name in referenced(owner.attributes, ["formula_terms"])
        for term in [by_path[path] for path in search_paths(owner.path, name) if path in by_path][:1]
        if set(term.dims) <= set(owner.dims)
    }
    found = [
        entry
        for entry in main_arrays(entries, DESCRIBING)
        if not entry.problem and entry.base_name not in unattached and entry.name not in terms
    ]
    found.sort(key=lambda entry: (posixpath.dirname(entry.path), entry.place))  # CDO pairs them by position
    # A key is data itself only if there is nothing else for it to group.
    others = [entry for entry in found if all(entry.path != key.path for key in keys)]
    has_others = all(any(not Counter(key.shape) - Counter(one.shape) for one in others) for key in keys)
    return others if has_others else found


class _Assembly:
    """Members are kept by their path in the container, and named by that from `group`, or else by its end."""

    def __init__(
        self,
        container: Container,
        group: str | None,
        chosen: list[Entry],
        keys: Sequence[Entry] = (),
        operands: Sequence[Entry] = (),
    ) -> None:
        self.container, self.is_flat = container, group is None
        self.group = group or posixpath.dirname(chosen[0].path)
        self.variables = {entry.path: self._variable(entry, len(chosen) > 1) for entry in chosen}
        self.coordinates: dict[str, StoredArray] = {}
        self.unlimited = {dim for entry in chosen for dim in entry.unlimited_dims}
        for entry in chosen:
            for home, companion, is_incidental in container.companions(entry):
                # One that lies in another file is taken to lie beside the link.
                beside = posixpath.join(posixpath.dirname(entry.path), companion.base_name)
                self._take(
                    companion.path if home is container else beside,
                    home,
                    companion,
                    is_incidental=is_incidental,
                )
        self.operands = {one.path for one in operands if not one.is_coordinate} - self.coordinates.keys()
        self.operands -= {one.path for one in keys}
        for key in (*keys, *operands):
            self._take(key.path, container, container.choose(key.path), is_key=not key.is_coordinate)

    def _variable(self, entry: Entry, is_one_of_several: bool) -> StoredArray:
        """An array that can't be read is an error only if it is, since the command may do without it."""
        try:
            return migrated(self.container.variable(entry))
        except WincliError as error:
            if not (is_one_of_several and entry.dtype):
                raise
            array, dims = (
                Unreadable(entry.shape, entry.dtype, error),
                entry.dims or (None,) * len(entry.shape),
            )
            return StoredArray(array, entry.base_name, dims, label=self.container.address(entry.name))

    def _take(self, path: str, home: Container, entry: Entry, **flags: Any) -> None:
        if path in self.variables or path in self.coordinates:
            return
        try:
            coordinate = home.variable(entry)._replace(holds_edges=entry.holds_edges, **flags)
        except WincliError as error:
            notices.warn(f"A coordinate is left out. {error}")
            return
        if coordinate.array.shape != entry.shape:  # it has more records than the array
            coordinate = coordinate._replace(array=selected(coordinate.array, whole(entry.shape)))
        self.coordinates[path] = coordinate

    def take_other(self, entry: Entry) -> None:
        """Take what is no data as a coordinate: of a whole file, nothing is passed over in silence."""
        if entry.problem and entry.problem != BARE_DIMENSION:
            notices.warn(f"{entry.name} is left out: it is {entry.problem}.")
        elif not entry.problem:
            self._take(entry.path, self.container, entry)

    def _name(self, path: str) -> str:
        is_inside = not self.is_flat and path.startswith(self.group.rstrip("/") + "/")
        name = posixpath.relpath(path, self.group) if is_inside else posixpath.basename(path)
        return name.replace(NOT_A_COORDINATE, "")

    def dataset(self, groups: Sequence[str] = ()) -> Dataset:
        """`groups` are those that it takes whole, with their attributes."""
        names: dict[str, str] = {}
        taken: set[str] = set()
        for path in (*self.variables, *self.coordinates):
            if (name := self._name(path)) not in taken:
                names[path] = name
                taken.add(name)

        # An array that is taken alone describes nothing, whatever it did in its file.
        targets = {
            path: None if self.is_flat and path in self.variables else name for path, name in names.items()
        }

        linked = set(targets.values())

        def named(members: dict[str, StoredArray]) -> tuple[StoredArray, ...]:
            return tuple(
                one._replace(
                    name=names[path],
                    attributes=with_references(
                        one.attributes, partial(_link, targets, linked, path, names[path])
                    ),
                )
                for path, one in members.items()
                if path in names
            )

        attributes = portable(self.container.group_attributes("/"))
        stored = StoredDataset(
            named(self.variables),
            named(self.coordinates),
            self.group,
            attributes,
            {
                posixpath.relpath(path, self.group): portable(self.container.group_attributes(path))
                if path != "/"
                else {}  # which are the file's own
                for path in groups
            },
            frozenset(self.unlimited),
        )
        dataset, operands = decode(stored), {names.get(path) for path in self.operands}
        loose = (one.replace(is_operand=True) if one.name in operands else one for one in dataset.loose)
        return dataset.replace(loose=tuple(loose))


def _link(
    targets: Mapping[str, str | None], linked: set[str | None], owner_path: str, owner: str, given: str
) -> str | None:
    """A reference that holds wherever the dataset is put: a name if that finds it, else a relative path."""
    path = next((path for path in search_paths(owner_path, given) if path in targets), None)
    if path is None or (target := targets[path]) is None:
        return given if path is None or path == owner_path else None
    base = posixpath.basename(target)
    nearest = next((name for name in search_paths(owner, base) if name in linked), None)
    return base if nearest == target else posixpath.relpath(target, posixpath.dirname(owner) or ".")
