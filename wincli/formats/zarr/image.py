"""Writing an OME-Zarr image."""

import os
from collections.abc import Sequence

from wincli.errors import UsageError, WincliError
from wincli.formats.neighbours import Changes
from wincli.formats.sink import Output
from wincli.formats.zarr.catalogue import ZarrStore
from wincli.formats.zarr.sink import ZarrSink
from wincli.metadata import channels, ome
from wincli.metadata.dataset import Dataset, Spacing
from wincli.metadata.keys import without_keys
from wincli.metadata.references import REFERENCES
from wincli.metadata.spacing import spacings_of
from wincli.specs.pyramid import OME_VERSIONS
from wincli.stages import Delivery
from wincli.wording import named_few


class ImageStoreSink(ZarrSink):
    """The results are the levels of a new store, which takes the place of any that is there."""

    has_content = False

    def prepare(self, outputs: Sequence[Output], budget: int) -> Delivery:
        (destination, dataset), *others = outputs
        if others or (dataset.variables[1:] and not destination.spec.is_pyramid):
            raise UsageError(
                f"{self.shown_path} is one image, and there are several results. Write .zarr or .h5."
            )
        replaced = self._replaced_image()
        self.source, first = dataset, dataset.variables[0]
        self.dims = ome.axis_names(first.dims, first.label)
        self.ome_version = destination.spec.ome_version or (replaced.version if replaced else OME_VERSIONS[0])
        levels = (
            one._replace(
                name=str(number),
                dims=self.dims,
                attributes=without_keys(one.attributes, *REFERENCES, "axes", channels.DISPLAY),
                encoding=one.encoding._replace(
                    zarr_format=2 if self.ome_version == "0.4" else 3,
                    chunk_keys={"name": "v2", "configuration": {"separator": "/"}}
                    if self.ome_version == "0.4"
                    else None,
                    has_dims=True,
                ),
            )
            for number, one in enumerate(dataset.variables)
        )
        image = dataset._replace(variables=tuple(levels), coordinates=(), groups={})
        delivery = super().prepare([(destination, image)], budget)
        self.addresses = [destination.address]
        return delivery

    def _replaced_image(self) -> ome.Image | None:
        if not os.path.exists(self.path) or (os.path.isdir(self.path) and not os.listdir(self.path)):
            return None
        store = ZarrStore(self.path)
        if not (os.path.isdir(self.path) and ome.is_image(store.group_attributes("/"))):
            raise WincliError(
                f"{self.shown_path} exists and is no OME-Zarr image, so it is left alone. "
                "Choose another name."
            )
        self.require_force(self.shown_path)
        image = store.image("/")
        levels = {path.partition("/")[0] for path in image.levels}
        if others := sorted(
            key for key in os.listdir(self.path) if key not in (*levels, "zarr.json") and key[0] != "."
        ):
            raise WincliError(
                f"{self.shown_path} holds {named_few(others)} besides its levels, which replacing it "
                "would lose. Choose another name."
            )
        return image

    def reviewed(self, compares_coordinates: bool) -> tuple[Dataset, Changes]:
        if not compares_coordinates:
            return self.dataset, Changes()
        self._replaced_image()  # another run may have had its turn first
        found = (spacings_of(self.source, one) for one in self.source.variables)
        levels = {
            str(number): tuple(
                one if one and dim != "c" else Spacing() for dim, one in zip(self.dims, level, strict=True)
            )
            for number, level in enumerate(found)
        }
        first, name = self.source.variables[0], os.path.basename(self.path).partition(".")[0]
        method = first.statistic if self.source.variables[1:] else None
        image = ome.Image(self.dims, levels, self.ome_version, channels.display(first))
        attributes = ome.image_attributes(image, name, method)
        return self.dataset._replace(groups={"/": {**self.dataset.groups["/"], **attributes}}), Changes()
