"""Computing a result into memory."""

import numpy as np

from wincli.arrays import Array, DType, MemoryArray, Writer
from wincli.engine.runner import Runner, in_parent
from wincli.errors import WincliError
from wincli.geometry.boxes import Shape
from wincli.operations.plan import Operation, Plan


def new_array(shape: Shape, dtype: DType, fortran: bool) -> MemoryArray:
    try:
        return MemoryArray(np.empty(shape, dtype, "F" if fortran else "C"))
    except (MemoryError, ValueError) as error:
        raise WincliError(
            f"An array of shape {shape} doesn't fit in memory. Use the command, with a file."
        ) from error


def compute(operation: Operation, plan: Plan, runner: Runner, corner: Shape | None = None) -> Array:
    """The result, or only its leading `corner`."""
    corner = operation.shape if corner is None else corner
    target = new_array(corner, operation.dtype, operation.source.array.layout.fortran)
    plan.deliver("compute", operation.result(plan, corner), target.layout)
    *earlier, last = plan.stages
    for stage in earlier:
        runner.finish(stage)
    # The values come back to this process, since no other shares its memory.
    runner.finish(last, in_parent(Writer(target.write)))
    return target.values
