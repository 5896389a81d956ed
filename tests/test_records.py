"""The package's own records behave as those of the standard library do."""

import pickle
from functools import cached_property

import pytest

from wincli.records import NamedTuple, Record


class Point(NamedTuple):
    x: int
    y: int = 2

    def total(self):
        return self.x + self.y


class Base(Record):
    size: int
    name: str = ""


class Extended(Base):
    unit: str = "m"

    @cached_property
    def double(self):
        return 2 * self.size


def test_a_named_tuple():
    point = Point(y=5, x=1)
    assert (point, point.total(), Point(3), repr(point)) == ((1, 5), 6, (3, 2), "Point(x=1, y=5)")
    assert point._replace(x=0)._asdict() == {"x": 0, "y": 5}
    assert type(pickle.loads(pickle.dumps(point))) is Point
    for wrong in (Point, lambda: Point(1, z=2), lambda: point._replace(z=1)):
        with pytest.raises(TypeError):
            wrong()


def test_a_changed_record_forgets_what_it_had_cached():
    record = Extended(3, unit="s")
    assert (record.double, record.name) == (6, "")
    changed = pickle.loads(pickle.dumps(record)).replace(size=4)
    assert (changed.double, changed.unit, record.size) == (8, "s", 3)
    assert record != record.replace()
    with pytest.raises(AttributeError):
        record.size = 0
