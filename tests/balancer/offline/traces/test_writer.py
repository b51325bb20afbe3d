import numpy as np
import pytest

from zonemesh.balancer.offline.traces.reader import read_trace
from zonemesh.balancer.offline.traces.writer import TraceWriter
from zonemesh.errors import InputError


@pytest.mark.parametrize("name", ["t.csv", "t.tsv", "t.csv.gz", "t.csv.zst"])
def test_what_is_written_reads_back(tmp_path, name):
    ids, xy = np.array([2**63 + 1, 2**63 + 2], np.uint64), np.array([[0.5, -1e6], [3.25, 4]])
    with TraceWriter(tmp_path / name) as writer:
        writer.write(0.0, ids, xy)
        writer.write(0.1, ids[:0], xy[:0])
        writer.write(0.2, ids[:1], xy[:1] + 1)
    frames = read_trace(tmp_path / name).frames(0.1, 0.1)
    assert [sorted(frame.xy.tolist()) for frame in frames] == [xy.tolist(), [], [[1.5, -999999]]]


def test_each_frame_is_on_disk_at_once(tmp_path):
    with TraceWriter(tmp_path / "t.csv") as writer:
        writer.write(1.5, [7], [[1, 2]])
        assert (tmp_path / "t.csv").read_text() == "time,id,x,y\n1.5,7,1,2\n"


@pytest.mark.parametrize("name", ["t.parquet", "absent/t.csv"])
def test_a_file_that_cannot_be_written_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="cannot write"):
        TraceWriter(tmp_path / name)
