"""A result that has no output, as Python's arrays or as xarray's objects."""

from typing import Any

from wincli.engine.job import Job
from wincli.engine.outputs import bare_variables
from wincli.engine.steps import Step
from wincli.model.dataset import Dataset, has_several_statistics
from wincli.operations.datasets import Result
from wincli.sources import MemoryArray


def as_arrays(last: Step, job: Job, result: Result) -> Any:
    """Return one array, a dictionary of several by name, or the list of a pyramid's levels."""
    variables = bare_variables(result.dataset, "To decode them, use reduce_window with a window of 1.")
    arrays = job.computed([variable.array for variable in variables])
    if last.output_kind.is_pyramid:
        return arrays
    is_one = len(arrays) == 1 and not (last.reducing and last.reducing.has_several_results)
    return arrays[0] if is_one else dict(zip(_names(result.dataset), arrays, strict=True))


def as_xarray(given: Any, last: Step, job: Job, result: Result) -> Any:
    """Return a DataArray for one result of a DataArray, and otherwise a Dataset.

    A pyramid is a list of them.
    """
    from wincli.formats.xarrays import to_xarray

    dataset = result.dataset
    if last.output_kind.is_pyramid:
        arrays = job.computed([level.array for level in dataset.variables])
        levels = (
            level.replace(array=MemoryArray(array))
            for level, array in zip(dataset.variables, arrays, strict=True)
        )
        name = getattr(given, "name", None)
        return [
            to_xarray(dataset.replace(variables=(one,)), ["data"], job.computed, given)["data"].rename(name)
            for one in levels
        ]
    if hasattr(given, "data_vars"):
        return to_xarray(dataset, _names(dataset, with_variable=True), job.computed, given)
    if dataset.has_several:
        return to_xarray(dataset, _names(dataset), job.computed, given)
    # Under a name of its own, since a coordinate may have the array's.
    return to_xarray(dataset, ["the values"], job.computed, given)["the values"].rename(given.name)


def _names(dataset: Dataset, with_variable: bool = False) -> list[str]:
    """Name each result after what tells it from the others: its variable, its reducer or both."""
    variables = dataset.variables
    if not with_variable and len({one.name for one in variables}) == 1:
        return [str(one.statistic) for one in variables]
    is_suffixed = has_several_statistics(one.statistic for one in variables)
    return [
        f"{one.name}_{one.statistic}" if is_suffixed and one.statistic else one.heading or one.name
        for one in variables
    ]
