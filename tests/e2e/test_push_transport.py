"""Where instr-query push sends a password, and which certificates it trusts.

Every URL leads to a server that the test starts, even if a check fails: 0.0.0.0 is not a loopback
address, but the kernel routes it there."""

import base64
import http.server
import socket
import threading

import pytest
import stores
from clickhouse_fixture import LOGIN, PASSWORD, USER, Proxy, create_certificate
from harness import BIN, require_namespaces, run_command

AUTHORIZATION = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()
PLAIN_HTTP_ERROR = "not a loopback address; use https://, or pass --allow-plain-http"


class RecordingServer(http.server.HTTPServer):
    """Records the headers of each request, and responds with `status` and `location`."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            self.rfile.read(int(self.headers.get("Content-Length", 0)))
            self.server.requests.append(self.headers)
            self.send_response(self.server.status)
            self.send_header("Location", self.server.location)
            self.send_header("Proxy-Authenticate", 'Basic realm="test"')
            self.send_header("Content-Length", "0")
            self.end_headers()

        do_CONNECT = do_POST

        def log_message(self, *arguments):
            pass

    def __init__(self, status=403, location="/"):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.status, self.location, self.requests = status, location, []
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def get_header_values(self, name):
        return [headers[name] for headers in self.requests if name in headers]

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


@pytest.fixture
def get_push_error(tmp_path, monkeypatch):
    for name in "http_proxy", "https_proxy", "all_proxy", "no_proxy":
        monkeypatch.delenv(name, raising=False)
        monkeypatch.delenv(name.upper(), raising=False)
    store = stores.Store(tmp_path / "t.db")
    store.add_run().add_process()
    store.write()

    def run_push(url, *arguments, env=LOGIN, launcher=()):
        command = BIN / "instr-query", "--db", store.path, "push", "--clickhouse", url
        message = run_command(*launcher, *command, *arguments, env=env, status=1).stderr
        assert PASSWORD not in message
        return message

    return run_push


def test_a_password_beyond_loopback_needs_the_option(get_push_error, tmp_path):
    credentials = tmp_path / "credentials"
    credentials.write_text(f"{USER}:{PASSWORD}\n")
    with RecordingServer() as server:
        url = f"http://0.0.0.0:{server.server_port}"
        assert PLAIN_HTTP_ERROR in get_push_error(url)
        assert PLAIN_HTTP_ERROR in get_push_error(url, env={"CLICKHOUSE_PASSWORD": PASSWORD})
        assert PLAIN_HTTP_ERROR in get_push_error(url, "--credentials", credentials, env={})
        assert "no user, password" in get_push_error(url.replace("//", "//a:b@"), env={})
        assert server.requests == []
        assert "status 403" in get_push_error(url, "--allow-plain-http")
        assert server.get_header_values("Authorization") == [AUTHORIZATION]
        assert "status 403" in get_push_error(url, env={"CLICKHOUSE_USER": USER})


def test_a_netrc_file_is_not_read(get_push_error, tmp_path):
    (tmp_path / ".netrc").write_text("default login a password b\n")
    with RecordingServer() as server:
        get_push_error(f"http://0.0.0.0:{server.server_port}", env={"HOME": tmp_path})
    assert len(server.requests) == 1 and server.get_header_values("Authorization") == []


def require_ipv6(address, port):
    try:
        socket.create_connection((address, port)).close()
    except OSError as error:
        pytest.skip(f"cannot connect to {address} with an IPv6 socket: {error}")


@pytest.mark.parametrize("host", ["127.0.0.1", "127.1", "LocalHost", "[::ffff:127.0.0.1]"])
@pytest.mark.parametrize("variable", ["http_proxy", "ALL_PROXY"])
def test_a_password_for_loopback_bypasses_the_proxy(get_push_error, host, variable):
    with RecordingServer() as server, RecordingServer() as proxy:
        if host.startswith("["):
            require_ipv6(host.strip("[]"), server.server_port)
        url = f"http://{host}:{server.server_port}"
        assert PLAIN_HTTP_ERROR not in get_push_error(url, env={**LOGIN, variable: proxy.url})
    assert proxy.requests == []
    assert server.get_header_values("Authorization") == [AUTHORIZATION]


def test_a_proxy_on_loopback_does_not_make_the_server_local(get_push_error):
    with RecordingServer() as proxy:
        url, env = f"http://0.0.0.0:{proxy.server_port}", {**LOGIN, "http_proxy": proxy.url}
        assert PLAIN_HTTP_ERROR in get_push_error(url, env=env)
        assert proxy.requests == []
        get_push_error(url, "--allow-plain-http", env=env)
        assert len(proxy.get_header_values("Proxy-Connection")) == 1


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_the_password_of_a_proxy_has_the_same_protection(get_push_error, scheme):
    with RecordingServer(407) as proxy:
        url = f"{scheme}://127.0.0.1:{proxy.server_port}"
        remote, local = (
            {f"{scheme}_proxy": f"http://a:b@{host}:{proxy.server_port}"}
            for host in ("0.0.0.0", "127.0.0.1")
        )
        assert "--allow-plain-http" in get_push_error(url, env=remote)
        assert proxy.requests and proxy.get_header_values("Proxy-Authorization") == []
        get_push_error(url, "--allow-plain-http", env=remote)
        get_push_error(url, env=local)
        assert proxy.get_header_values("Proxy-Authorization") == ["Basic YTpi"] * 2


def test_a_redirect_is_not_followed(get_push_error):
    with RecordingServer() as target, RecordingServer(307, target.url) as server:
        assert "status 307" in get_push_error(server.url)
    assert len(server.requests) == 1 and target.requests == []


def test_ca_file_replaces_the_system_authorities(get_push_error, tmp_path):
    require_namespaces("--map-root-user", "--mount")
    directory = tmp_path / "certs"
    directory.mkdir()
    trusted = create_certificate(directory / "server.pem")
    run_command("openssl", "rehash", directory)
    (directory / "ca-certificates.crt").write_text(trusted.read_text())
    other = create_certificate(tmp_path / "other.pem")
    script = 'mount --bind "$0" /etc/ssl/certs && exec "$@"'
    launcher = "unshare", "-rm", "sh", "-c", script, directory
    with Proxy(None, lambda *request: (403, b""), trusted) as server:
        assert "status 403" in get_push_error(server.url, launcher=launcher)
        assert "certificate" in get_push_error(server.url, "--ca-file", other, launcher=launcher)
