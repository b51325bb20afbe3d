"""Write the stubs from the protos, or with `--check` say which are out of date."""

import subprocess
import sys
import tempfile
from pathlib import Path

STUBS = Path(__file__).resolve().parent
PROTOS = STUBS.parents[2] / "proto"


def generated() -> dict[str, str]:
    """The text of each stub file, by its name."""
    protos = sorted(str(path.relative_to(PROTOS)) for path in PROTOS.rglob("*.proto"))
    with tempfile.TemporaryDirectory() as folder:
        outputs = [f"--{kind}_out={folder}" for kind in ("python", "pyi", "grpc_python")]
        protoc = [sys.executable, "-m", "grpc_tools.protoc", "-I.", *outputs, *protos]
        subprocess.run(protoc, cwd=PROTOS, check=True)
        files = {path.name: _rehomed(path.read_text()) for path in Path(folder).rglob("*.py*")}
    del files["mesh_pb2_grpc.py"]  # mesh.proto has no service
    return files


def _rehomed(code: str) -> str:
    """protoc takes the proto package for the Python one; the stubs live here instead."""
    code = code.replace("from zonemesh.v1 import", f"from {__package__} import")
    return code.replace("'zonemesh.v1.", f"'{__package__}.") if "_builder" in code else code


def main() -> None:
    wanted = generated()
    present = {path.name: path.read_text() for path in STUBS.glob("*_pb2*")}
    stale = sorted(name for name in wanted | present if wanted.get(name) != present.get(name))
    if "--check" in sys.argv and stale:
        sys.exit(f"out of date: {', '.join(stale)}; run `make stubs`")
    for name in stale:
        if name in wanted:
            (STUBS / name).write_text(wanted[name])
        else:
            (STUBS / name).unlink()


if __name__ == "__main__":
    main()
