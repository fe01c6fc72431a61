import socket
import tempfile
from types import SimpleNamespace

import pytest


@pytest.fixture
def own(tmp_path, monkeypatch):
    """pytest's folder lies in the temporary one, so that is moved to leave `file` outside it."""
    for name in ("temporary", "home"):
        (tmp_path / name).mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temporary"))
    file = tmp_path / "home" / "precious"
    file.write_text("precious")
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.settimeout(0)
        yield SimpleNamespace(
            file=file,
            home=file.parent,
            temp=tmp_path / "temporary",
            server=server,
            address=server.getsockname(),
        )
