"""The sink of a format that holds several named arrays."""

import os
import posixpath
from collections.abc import Sequence
from functools import partial
from itertools import chain, pairwise

from wincli import notices
from wincli.conventions.history import with_history
from wincli.conventions.stored import StoredArray, StoredDataset, relinked
from wincli.errors import UsageError, WincliError
from wincli.formats.address import Address
from wincli.formats.destination import Destination
from wincli.formats.neighbours import shared_coordinates
from wincli.formats.opening import open_container
from wincli.formats.sink import Output, Sink, same_place
from wincli.model.dataset import Dataset, has_several_statistics
from wincli.sources import Source
from wincli.specs.output import OutputSpec
from wincli.staging.stamp import file_version
from wincli.staging.workspace import Workspace


class ContainerSink(Sink):
    """The sink of a format that holds several named arrays, and keeps those that are there."""

    # Whether a result goes by default to the group that its input lay in.
    inherits_group = False
    # All that is to be written, by its path in the file.
    dataset: StoredDataset

    @property
    def has_content(self) -> bool:
        """An empty file, as mktemp leaves, has nothing to keep."""
        return os.path.exists(self.path) and os.path.getsize(self.path) > 0

    def check_place(self) -> None:
        super().check_place()
        if os.path.exists(self.path) and not os.access(self.path, os.W_OK):
            raise WincliError(f"{self.shown_path} is read-only. Make it writable, or write to another file.")

    def check_names(self, destination: Destination, dataset: Dataset) -> None:
        if self.has_content and not destination.spec.force:
            container = open_container(self.path, Workspace())
            with notices.muted():
                for variable in self._placed(destination.address, _bare(dataset)).variables:
                    if container.find(variable.name):
                        self.require_force(Address(self.shown_path, variable.name))

    def take(self, outputs: Sequence[Output], budget: int) -> None:
        """Settle the name and the encoding of each array."""
        placed = [
            self.encoded(self._placed(where.address, self.stored(dataset, where.spec)), where.spec, budget)
            for where, dataset in outputs
        ]
        self.dataset = placed[0].replace(
            variables=tuple(chain.from_iterable(one.variables for one in placed)),
            coordinates=shared_coordinates(placed),
            groups={path: own for one in reversed(placed) for path, own in one.groups.items()},
            unlimited=frozenset().union(*(one.unlimited for one in placed)),
        )
        self.addresses = [
            where.address if len(one.variables) > 1 else where.address._replace(name=one.variables[0].name)
            for (where, _), one in zip(outputs, placed, strict=True)
        ]
        if len({self.identity(one.name) for one in self.dataset.variables}) < len(self.dataset.variables):
            raise same_place()
        for first, second in pairwise(sorted(f"{one.name}/" for one in self.dataset.members)):
            if second.startswith(first):
                raise WincliError(
                    f"{self.shown_path}:{second[:-1]} would overwrite the result. Choose another name."
                )

    def written_arrays(self) -> list[Address]:
        return [Address(self.shown_path, one.name) for one in self.dataset.variables]

    def stored(self, dataset: Dataset, spec: OutputSpec) -> StoredDataset:
        """Return the arrays and attributes that stand for a dataset. By default the values are all."""
        return _bare(dataset)

    @property
    def coordinate_arrays(self) -> tuple[Source, ...]:
        return tuple(one.array for one in self.dataset.coordinates)

    def encoded(self, dataset: StoredDataset, spec: OutputSpec, budget: int) -> StoredDataset:
        """Return the dataset with the types, chunks and compression that this format will store it in."""
        return dataset

    @staticmethod
    def spec_for(variable: StoredArray, dataset: StoredDataset, spec: OutputSpec) -> OutputSpec:
        """Return the spec of one variable. A list of --chunks is for the variables of its own rank."""
        ranks = dataset.ranks
        is_for_others = isinstance(spec.chunks, tuple) and len(spec.chunks) in ranks - {1, len(variable.dims)}
        return spec._replace(chunks=None) if is_for_others else spec

    def identity(self, name: str) -> str:
        """Return a key that is equal for two names that would overwrite each other."""
        return name

    def _placed(self, address: Address, dataset: StoredDataset) -> StoredDataset:
        """A name is as given, else the input's, else `data`."""
        group, _, given = (address.name or "").rpartition("/")
        if given in (".", ".."):
            raise _no_name(address)
        group = group if address.name else dataset.group * self.inherits_group
        parts = [part for part in group.split("/") if part not in ("", ".")]
        if ".." in parts:
            raise _no_name(address)
        is_whole = len({one.name for one in dataset.variables}) > 1
        if given and is_whole:
            raise UsageError(
                f"{address} names one array, but there are several. For a group, end it with a slash."
            )
        suffixed = has_several_statistics(one.statistic for one in dataset.variables)
        variables = tuple(
            one._replace(
                name=(given or one.name or "data")
                + (f"_{one.statistic}" if suffixed and one.statistic else ""),
                attributes=one.attributes if is_whole else with_history(one.attributes, dataset.history),
            )
            for one in dataset.variables
        )
        if len({one.name for one in variables}) < len(variables):
            raise UsageError("Two results would have the same name. Pick fewer variables with --vars.")
        if {one.name for one in variables} & {one.name for one in dataset.coordinates}:
            raise UsageError(f"{address} has the name of one of its own coordinates. Choose another.")
        named = relinked(dataset.replace(variables=variables, group="/".join(["", *parts])))
        groups = {posixpath.normpath(f"{named.group}/{path}"): one for path, one in dataset.groups.items()}
        attributes = {**named.attributes, **groups.pop("/", {})}
        named = named.replace(groups={"/": with_history(attributes, dataset.history), **groups})
        return named.mapped(lambda one: one._replace(name=f"{named.group}/{one.name}"))

    def watch(self) -> object:
        """Have the run fail if anyone else changes the container from now on, and return its version.

        Other programs don't know our lock, and some file systems have none.
        """
        version = self.version()
        self.drafts.checks.append(partial(self._check_unchanged, version))
        return version

    def version(self) -> object:
        """Return a value that changes with every commit to the container."""
        return file_version(self.path)

    def _check_unchanged(self, before: object) -> None:
        if self.version() != before:
            raise self.changed_by_another()

    def changed_by_another(self) -> WincliError:
        return WincliError(
            f"Another program changed {self.path} during the run, so it is left as it is. Run again."
        )


def _bare(dataset: Dataset) -> StoredDataset:
    variables = (
        StoredArray(one.array, one.name, one.dims, statistic=one.statistic) for one in dataset.variables
    )
    return StoredDataset(tuple(variables), group=dataset.group)


def _no_name(address: Address) -> UsageError:
    return UsageError(f"{address} names no array. Write it like {address.path}:/result.")
