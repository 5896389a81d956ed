"""What a command reads: its data, joined and cut to the selection, and what is laid over that."""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from math import prod
from typing import TYPE_CHECKING, Any

from wincli import notices
from wincli.engine.file_job import FileJob
from wincli.engine.request import Run
from wincli.errors import UsageError
from wincli.formats.address import Address, is_address, parse_address, place_of
from wincli.formats.destination import Destination
from wincli.formats.patterns import all_addresses, natural_key
from wincli.metadata.dataset import Dataset, Variable
from wincli.operations.datasets import Result
from wincli.operations.overlays import Overlays
from wincli.reducers.numbers import masked
from wincli.specs import parsing
from wincli.specs.axes import Axes
from wincli.specs.inputs import InputSpec
from wincli.specs.limits import DEFAULT_LIMITS
from wincli.specs.reduction import AS_DECLARED, WEIGHT_NAMES, MissingSpec
from wincli.specs.segment import is_id_list, parse_id_list
from wincli.specs.stencil import MOST_TAPS
from wincli.specs.variables import ONE_VARIABLE, VariablesSpec
from wincli.specs.window import WindowSpec
from wincli.staging.workspace import Workspace

if TYPE_CHECKING:
    from wincli.operations.selection import Subset

# An address or a pattern, or one of Python's arrays.
Given = Any


class Inputs:
    def __init__(
        self,
        job: FileJob,
        run: Run,
        spec: InputSpec,
        destination: Destination | None = None,
        is_previewed: bool = False,
        expand: Callable[[Sequence[Given], Workspace], list[Address]] | None = None,
    ) -> None:
        self.expand = expand or partial(all_addresses, anonymous=spec.anonymous)
        self.job, self.run, self.spec, self.destination = job, run, spec, destination
        self.is_text = is_previewed or bool(destination and destination.format.is_text)
        self.is_container = bool(destination and destination.takes_a_group)
        self.subset: Subset | None = None

    def data(
        self,
        axes: Axes | None = None,
        missing: MissingSpec = AS_DECLARED,
        key: str | None = None,
        takes_all: bool = False,
    ) -> Dataset:
        wanted = VariablesSpec(self.spec.names, self.is_container or self.is_text, key=key)
        if self.is_container and (takes_all or (axes and axes.are_named)):
            is_cut = self.spec.selects or bool(self.spec.concat)
            wanted = wanted._replace(
                extent="all" if takes_all else "group", keeps_edges=takes_all and not is_cut
            )
        dataset = self._joined(self.run.inputs, wanted, self.spec, missing, "the array")
        self.data_labels = {one.label for one in dataset.variables}
        if not self.spec.selects:
            return dataset
        # Imported on demand, since start-up is most of the time of most runs.
        from wincli.operations.selection import Subset

        self.subset = Subset(self.spec, dataset)
        return self.subset.dataset()

    def _joined(
        self, given: Sequence[Given], wanted: VariablesSpec, spec: InputSpec, missing: MissingSpec, label: str
    ) -> Dataset:
        addresses: list[Address] = []
        if all(map(is_address, given)):
            addresses = self.expand(given, self.job.workspace)
            parts = self.job.open(addresses, wanted, spec.anonymous)
        else:
            from wincli.formats.objects import as_dataset

            parts = [as_dataset(one, label, self.job.budget) for one in given]
        if not (parts[1:] or spec.stack):
            return parts[0]
        from wincli.operations.joining import join

        dataset = join(parts, spec, missing)
        if spec.stack or all(one.spacings for one in dataset.coordinates):
            _check_order(list(map(str, addresses)))
        return dataset

    def beside(self, given: Given, flag: str, axes: Axes | None = None) -> Dataset:
        """Ids, weights or a mask. A pattern is joined as the data is."""
        given, label = self.run.filled_in(given), f"the {flag.removeprefix('--')}"
        is_one = not is_address(given) or len(self.expand([given], self.job.workspace)) == 1
        spec = self.spec._replace(stack=False) if is_one else self.spec
        other = self._joined([given], ONE_VARIABLE, spec, AS_DECLARED, label)
        if is_address(given) and other.variables[0].label not in self.data_labels:
            self.job.protected.add(place_of(parse_address(other.variables[0].label)))
        return self.subset.alike(other, flag, axes) if self.subset else other

    def ids(self, given: Given, axes: Axes | None) -> Dataset | None:
        is_list = (
            isinstance(given, str)
            and is_id_list(given)
            and not (given and os.path.isfile(parse_address(given).path))
        )
        return (
            None if given is None else self.beside(parse_id_list(given) if is_list else given, "--ids", axes)
        )

    def overlays(self, mask: Given, weights: Given, axes: Axes | None) -> Overlays:
        name = parsing.canonical(weights) if isinstance(weights, str) else ""
        if re.fullmatch(r"[a-z]+", name) and not os.path.exists(weights):
            weights = parsing.choice(weights, "--weights", WEIGHT_NAMES, ", or give an array")
        elif weights is not None:
            weights = name if name in WEIGHT_NAMES else self.beside(weights, "--weights", axes)
        return Overlays(None if mask is None else self.beside(mask, "--mask", axes), weights)

    def with_taps(self, spec: WindowSpec) -> WindowSpec:
        """With the array of its stencil read and decoded. A missing tap is 0."""
        if not (stencil := spec.stencil) or stencil.sizes:
            return spec
        whole, label = InputSpec(anonymous=self.spec.anonymous), f"the {stencil.flag.removeprefix('--')}"
        [given] = self._joined([stencil.taps], ONE_VARIABLE, whole, AS_DECLARED, label).variables
        if given.array.dtype.kind not in "biuf" or prod(given.array.shape) > MOST_TAPS:
            raise UsageError(
                f"{stencil.flag} takes up to {MOST_TAPS:,} real numbers, and {given.label} is no such array."
            )
        taps, present = given.decoding().decode(self.job.computed([given.array])[0])
        return spec._replace(
            stencil=stencil._replace(taps=taps if present is None else masked(taps, present, 0))
        )


# A command's operation, given its inputs.
Work = Callable[[Inputs], Result]


def _check_order(names: list[str]) -> None:
    """A shell sorts its patterns as text."""
    for before, after in pairwise(names):
        ours, theirs = natural_key(before), natural_key(after)
        if before < after and ours > theirs and len(ours) == len(theirs):
            notices.warn(
                f"{before} comes before {after}, as they were given. "
                "For their natural order, put the pattern in quotes."
            )
            return


@contextmanager
def looking_at(addresses: Sequence[str], spec: InputSpec) -> Iterator[Variable]:
    """One array, for a command that writes none."""
    with FileJob((), DEFAULT_LIMITS) as job:
        variable, *others = Inputs(job, Run(addresses), spec).data().variables
        if others:
            raise UsageError("This command takes one array. Give --vars one name.")
        yield variable
