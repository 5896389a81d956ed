"""What writing NetCDF-4 adds to writing HDF5."""
