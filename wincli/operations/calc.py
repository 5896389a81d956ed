"""calc: formulas without a reducer, cell by cell."""

from wincli.model.dataset import Dataset
from wincli.model.regridding import Regridder
from wincli.operations.datasets import Result, require_some
from wincli.operations.lowering import Lowering
from wincli.operations.overlays import Overlays
from wincli.operations.program import Program
from wincli.specs.reduction import ReductionSpec


def calculate(spec: ReductionSpec, dataset: Dataset, overlays: Overlays) -> Result:
    program = Program(spec, dataset)
    spec, frames = spec.for_variables(len(dataset.variables)), program.dataset.variables
    frames = tuple(one for one in frames if program.runs_on(one))
    require_some(frames)
    lowerings = {
        one.name: Lowering(program.formulas_on(one), spec, dataset, one, overlays, ()) for one in frames
    }
    results = program.results(lowerings, ())
    return Result(
        program.dataset.changed(results, Regridder()),
        frames[0],
        {"formulas": [one.text for one in spec.formulas]},
    )
