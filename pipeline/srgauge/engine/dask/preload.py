"""Imported only by the process that workers are forked from, which has no other way to call a function."""

from srgauge.engine.dask.prefork import prepare_server

prepare_server()
