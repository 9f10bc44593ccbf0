"""Interpreted cases on a Dask cluster. Imported only on demand, since Dask is optional."""
