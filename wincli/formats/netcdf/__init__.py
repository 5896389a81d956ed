"""NetCDF: reading the classic formats, and what writing NetCDF-4 adds to writing HDF5."""
