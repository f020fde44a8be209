"""ClickHouse servers on loopback, and a proxy that injects faults into requests."""

import base64
import http.client
import http.server
import json
import socket
import ssl
import subprocess
import threading
from contextlib import ExitStack, contextmanager

from harness import ROOT, run_command, wait_until

USER, PASSWORD = "pusher", "s3cret: 'p@ss\\"
LOGIN = {"CLICKHOUSE_USER": USER, "CLICKHOUSE_PASSWORD": PASSWORD}
CONFIG = """<yandex>
  <logger><level>warning</level><console>1</console></logger>
  <listen_host>127.0.0.1</listen_host>
  <http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>
  <path>{directory}/</path><timezone>{zone}</timezone>
  <mark_cache_size>5368709120</mark_cache_size>
  <remote_servers><instr>{shards}</instr></remote_servers>
  <profiles>
    <default><background_pool_size>1</background_pool_size></default>
    <skip_shards><skip_unavailable_shards>1</skip_unavailable_shards></skip_shards>
    <truncating>
      <max_result_rows>1</max_result_rows><result_overflow_mode>break</result_overflow_mode>
      <max_block_size>1</max_block_size>
    </truncating>
    <extremes><extremes>1</extremes></extremes>
    <no_ddl><allow_ddl>0</allow_ddl></no_ddl>
  </profiles>
  <quotas><default/></quotas>
  <users>
    <default><password/>{access}</default>
    <{user}><password>{password}</password>{access}</{user}>
    <skip_shards><password/><profile>skip_shards</profile>{access}</skip_shards>
    <truncating><password/><profile>truncating</profile>{access}</truncating>
    <extremes><password/><profile>extremes</profile>{access}</extremes>
    <no_ddl><password/><profile>no_ddl</profile>{access}</no_ddl>
  </users>
</yandex>"""
ACCESS = "<networks><ip>127.0.0.1</ip></networks><profile>default</profile><quota>default</quota>"


def post_request(port, path, body, headers):
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)
    try:
        connection.request("POST", path, body, headers)
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


class Server:
    def __init__(self, directory, http_port, tcp_port):
        self.directory, self.port, self.tcp_port = directory, http_port, tcp_port
        self.url = f"http://127.0.0.1:{http_port}"

    def start(self, cluster):
        shard = "<shard><replica><host>127.0.0.1</host><port>{}</port></replica></shard>"
        self.directory.mkdir(exist_ok=True)
        config = self.directory / "config.xml"
        config.write_text(
            CONFIG.format(
                http=self.port,
                tcp=self.tcp_port,
                directory=self.directory,
                zone="Asia/Kolkata",
                shards="".join(shard.format(server.tcp_port) for server in cluster),
                access=ACCESS,
                user=USER,
                password=PASSWORD,
            )
        )
        with (self.directory / "log").open("a") as log:
            command = "/usr/sbin/clickhouse-server", f"--config-file={config}"
            self.process = subprocess.Popen(command, stdout=log, stderr=log, cwd=self.directory)

    def is_responding(self):
        assert self.process.poll() is None, (self.directory / "log").read_text()
        try:
            return self.execute_statement("SELECT 1")
        except ConnectionError:
            return None

    def kill(self):
        self.process.kill()
        self.process.wait()

    def execute_statement(self, statement):
        path = "/?output_format_json_quote_64bit_integers=0"
        status, text = post_request(self.port, path, statement.encode(), {})
        assert status == 200, text.decode()
        return text.decode()

    def query_rows(self, statement):
        lines = self.execute_statement(f"{statement} FORMAT JSONEachRow").split("\n")[:-1]
        return [json.loads(line) for line in lines]

    def apply_script(self, name, directory="schema/clickhouse"):
        for statement in (ROOT / directory / name).read_text().split(";\n")[:-1]:
            self.execute_statement(statement)


def find_free_ports(count):
    with ExitStack() as stack:
        sockets = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [item.getsockname()[1] for item in sockets]


@contextmanager
def start_two_shards(directory):
    ports = find_free_ports(4)
    servers = [Server(directory / str(i), *ports[2 * i : 2 * i + 2]) for i in range(2)]
    with ExitStack() as stack:
        for server in servers:
            server.start(servers)
            stack.callback(server.kill)
        for server in servers:
            wait_until(server.is_responding)
        yield servers


class Proxy(http.server.HTTPServer):
    """Responds to each request with `respond(forward, body, headers)`. None drops the connection.

    `forward` uses `request_path`, which `respond` may read and replace."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers["Content-Length"]))
            names = "Authorization", "Content-Encoding"
            headers = {name: self.headers[name] for name in names if name in self.headers}
            self.server.request_path = self.path

            def forward_request(content):
                return post_request(
                    self.server.target.port, self.server.request_path, content, headers
                )

            if response := self.server.respond(forward_request, body, headers):
                self.send_response(response[0])
                self.send_header("Location", self.server.url)
                self.send_header("Content-Length", str(len(response[1])))
                self.end_headers()
                self.wfile.write(response[1])

        def log_message(self, *arguments):
            pass

    def __init__(self, target, respond, certificate=None):
        super().__init__(("127.0.0.1", 0), self.Handler)
        self.target, self.respond = target, respond
        self.url = f"http{'s' if certificate else ''}://127.0.0.1:{self.server_port}"
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            self.socket = context.wrap_socket(self.socket, server_side=True)
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()


def decode_login(headers):
    return base64.b64decode(headers["Authorization"].split()[1]).decode()


def create_certificate(path):
    """Writes a key and a self-signed certificate for 127.0.0.1 to `path`, and returns `path`."""
    request = f"req -x509 -nodes -newkey ed25519 -subj /CN={path.stem} -keyout -"
    extension = "-addext", "subjectAltName=IP:127.0.0.1"
    path.write_text(run_command("openssl", *request.split(), *extension).stdout)
    return path
