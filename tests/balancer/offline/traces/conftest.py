import pytest

from zonemesh.balancer.offline.traces.reader import read_trace


@pytest.fixture
def read(tmp_path):
    def read(content, columns=None, name="trace.csv", **options):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_trace(path, columns, **options)

    return read
