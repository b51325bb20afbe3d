import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from zonemesh.errors import InputError
from zonemesh.loadgen.api import Api, Unavailable
from zonemesh.services.launcher.ports import free_port
from zonemesh.services.runtime.settings import LOOPBACK


class AnswersWithTheStatusInThePath(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(int(self.path.removeprefix("/v1/")))
        self.end_headers()
        self.wfile.write(b'"body"')


@pytest.fixture
def url(monkeypatch):
    """A server on loopback, in an environment whose proxy does not answer."""
    monkeypatch.setenv("http_proxy", f"http://{LOOPBACK}:{free_port(LOOPBACK)}")
    monkeypatch.setenv("no_proxy", "")
    with HTTPServer((LOOPBACK, 0), AnswersWithTheStatusInThePath) as server:
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield f"{LOOPBACK}:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize(
    ("status", "kind"), [(503, Unavailable), (409, Unavailable), (404, InputError)]
)
def test_an_error_says_whether_asking_again_may_help(url, status, kind):
    with pytest.raises(InputError, match=f"answered {status}.*body") as raised:
        Api(url).get(str(status))
    assert raised.type is kind


@pytest.mark.slow
def test_it_ignores_the_proxy_and_works_inside_locust(url):
    program = f"import locust, zonemesh.loadgen.api as api; print(api.Api('{url}').get('200'))"
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "body\n"
