"""A table with chosen scores, for tests of what is made of them."""

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import srgauge
from kit import dataset


@pytest.fixture(scope="session")
def template(tmp_path_factory, client):
    folder = tmp_path_factory.mktemp("template")
    return srgauge.evaluate(*dataset(folder, 1), folder / "run", metric="mae", maps="none", client=client).scores


@pytest.fixture
def scored(template, tmp_path):
    """Writes rows that differ from a real one as given, and opens them. An unknown column is a manifest's own."""

    def write(rows, name="scores"):
        (real,) = template.to_pylist()
        own = pa.Table.from_pylist([{key: row[key] for key in row if key not in real} for row in rows]).schema
        schema = pa.schema([*template.schema, *own], template.schema.metadata)
        pq.write_table(pa.Table.from_pylist([real | row for row in rows], schema), tmp_path / f"{name}.parquet")
        return srgauge.open_run(tmp_path / f"{name}.parquet")

    return write
