"""The other files that an HDF5 dataset's values lie in. HDF5 silently reads what they lack as fill."""

import os
from collections.abc import Iterator
from itertools import chain, count

import h5py

from wincli import notices
from wincli.errors import WincliError
from wincli.formats.hdf5.access import filter_codes, opened
from wincli.geometry.boxes import Shape
from wincli.records import NamedTuple

_Identity = tuple[str, int]


class Dependencies(NamedTuple):
    files: set[str]
    filters: set[int]
    # Those of each chunked dataset.
    chunks: list[Shape]


def find_dependencies(dataset: h5py.Dataset, label: str) -> Dependencies:
    """Those of the dataset and of all that it is made from, once each is known to be there."""
    sources = Dependencies(set(), set(), [])
    done: set[_Identity] = set()

    def visit(one: h5py.Dataset, users: tuple[_Identity, ...]) -> None:
        identity = os.path.realpath(one.file.filename), h5py.h5o.get_info(one.id).addr
        if identity in users:
            raise WincliError(f"{label} is a virtual dataset that is made from itself. Rebuild it.")
        if identity in done:
            return
        done.add(identity)
        # A virtual dataset opens its sources itself, and so gives them no folder to look in.
        folder = external_folder(one, label, may_choose=not users)
        sources.files.update((identity[0], *_external_files(one, folder, label)))
        sources.filters.update(filter_codes(one))
        sources.chunks.extend([one.chunks] if one.chunks else [])
        for source in _virtual_sources(one, label) if one.is_virtual else ():
            visit(source, (*users, identity))

    visit(dataset, ())
    return sources


def external_folder(dataset: h5py.Dataset, label: str, may_choose: bool = True) -> str:
    """Where relative names of external storage start: beside the file or else, as in HDF5, here."""
    beside: str = os.path.dirname(os.path.realpath(dataset.file.filename))
    if prefix := os.environ.get("HDF5_EXTFILE_PREFIX"):
        return os.path.abspath(prefix.replace("${ORIGIN}", os.path.dirname(dataset.file.filename) or "."))
    names = [name for name, _, _ in dataset.external or () if not os.path.isabs(name)]
    if not all(os.path.exists(os.path.join(beside, name)) for name in names):
        return os.getcwd()
    for name in names:
        if os.path.exists(name) and os.path.samefile(name, os.path.join(beside, name)):
            continue
        if not may_choose:
            raise WincliError(
                f"{label} has a source that keeps its values in {name}, which HDF5 looks for in the working "
                f"folder. Run from {beside}, or set HDF5_EXTFILE_PREFIX to it."
            )
        if os.path.exists(name):
            notices.warn(f"{label} is read from the {name} beside it, not from the one in this folder.")
    return beside


def _external_files(dataset: h5py.Dataset, folder: str, label: str) -> Iterator[str]:
    left = dataset.size * dataset.id.get_type().get_size() if dataset.external else 0
    for name, offset, size in dataset.external or ():
        path, used = os.path.join(folder, name), min(size, left)
        if not used:
            continue
        if not os.path.exists(path):
            raise WincliError(
                f"{label} keeps its values in {name}, which is missing. Put it beside the file."
            )
        if (found := os.path.getsize(path)) < offset + used:
            raise WincliError(
                f"{label} keeps its values in {path}, which is cut short: it has {found:,} of "
                f"{offset + used:,} bytes. Copy it again."
            )
        left -= used
        yield path


def _virtual_sources(dataset: h5py.Dataset, label: str) -> Iterator[h5py.Dataset]:
    settings = dataset.id.get_create_plist()
    mappings: dict[tuple[str, str], list[int]] = {}
    for n in range(settings.get_virtual_count()):
        mappings.setdefault((settings.get_virtual_filename(n), settings.get_virtual_dsetname(n)), []).append(
            n
        )
    for pair, numbers in mappings.items():
        is_pattern = any("%b" in piece for text in pair for piece in text.split("%%"))
        # A pattern stands for as many sources as there are.
        for number in count() if is_pattern else [0]:
            file_name, name = (
                "%".join(piece.replace("%b", str(number)) for piece in text.split("%%")) for text in pair
            )
            lacking = f"{file_name}:{name}"
            if path := _source_path(dataset.file.filename, file_name):
                with opened(path) as file:
                    if isinstance(source := file.get(name), h5py.Dataset):
                        if any(_reaches_past(settings, n, source.shape) for n in numbers):
                            raise WincliError(
                                f"{label} is a virtual dataset whose source {lacking} is cut short, at "
                                f"{source.shape}. Wait for its writer, or rebuild the dataset."
                            )
                        yield source
                        continue
                    if isinstance(link := file.get(name, getlink=True), h5py.ExternalLink):
                        lacking = f"{link.filename}:{link.path}, to which {lacking} links,"
            if is_pattern:
                break
            raise WincliError(
                f"{label} is a virtual dataset whose source {lacking} is missing. Put it beside the file."
            )


def _reaches_past(settings: h5py.h5p.PropDCID, mapping: int, shape: Shape) -> bool:
    """Whether a mapping of a fixed size takes cells that its source lacks."""
    space = settings.get_virtual_srcspace(mapping)
    if space.get_select_type() != h5py.h5s.SEL_HYPERSLABS:
        return False
    if space.is_regular_hyperslab() and h5py.h5s.UNLIMITED in chain(*space.get_regular_hyperslab()):
        return False
    return any(last >= size for last, size in zip(space.get_select_bounds()[1], shape, strict=False))


def _source_path(owner: str, file_name: str) -> str | None:
    """The first of the places where HDF5 looks, in its order."""
    if file_name == ".":
        return owner
    folder = os.path.dirname(os.path.abspath(owner))
    prefixes = os.environ.get("HDF5_VDS_PREFIX", "").replace("${ORIGIN}", folder).split(":")
    folders = *filter(None, prefixes), folder, "", os.path.dirname(os.path.realpath(owner))
    is_absolute = os.path.isabs(file_name)
    tail = os.path.basename(file_name) if is_absolute else file_name
    places = [file_name] * is_absolute + [os.path.join(place, tail) for place in folders]
    return next(filter(os.path.exists, places), None)
