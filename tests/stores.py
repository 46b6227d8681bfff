"""Fixtures that give a new store on each engine, and a relay that can lose its answers."""
import itertools
import os
import re
import sqlite3
import ssl
import subprocess
import sys
import threading
import urllib.error
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from clickhouse import DIRECT, PROGRAM, Cluster
from runtimes import fetch
from support import need, sear

NUMBERS = itertools.count()


class Store:
    def __init__(self, name):
        self.name = name

    def sear(self, command, *words, **options):
        return sear(*command.split(), "--store", self.name, *words, **options)

    def ask(self, sql):
        """`{}` stands for the database. Gives the first row, as text."""
        if "://" not in self.name:
            with sqlite3.connect(self.name, timeout=60) as database:
                return [*map(str, database.execute(sql.replace("{}", "main")).fetchone() or [])]
        server, database = re.match(r"(.*/)(\w+)", self.name).groups()
        with DIRECT.open(
            f"{server}?insert_distributed_sync=1", sql.replace("{}", database).encode()
        ) as answer:
            return answer.read().decode().partition("\n")[0].split("\t")

    def figure(self, name):
        text = self.sear("store stats", status=None).out
        return int((re.findall(rf"(?m)^{name}: +(\d+)", text) or [0])[0])

    def counts(self, keys, *words):
        """The samples of each row of a report."""
        words = ["-q", "--no-children", "-g", "none", "-t", "\t", "-F", f"sample,{keys}", *words]
        lines = (line.split("\t") for line in self.sear("report", *words).out.splitlines() if line)
        return {" ".join(map(str.strip, rest)): int(count) for count, *rest in lines}


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    need(PROGRAM)
    os.environ["no_proxy"] = "*"
    servers = Cluster(tmp_path_factory.mktemp("clickhouse"))
    try:
        servers.start()
        yield servers
    finally:
        servers.kill()


@pytest.fixture(scope="module")
def current_engine(tmp_path_factory):
    (library,) = fetch("chdb").glob("node_modules/@chdb/*/libchdb.so")
    os.environ["no_proxy"] = "*"
    script = Path(__file__).with_name("chdb_server.py")
    words = [sys.executable, script, library, tmp_path_factory.mktemp("chdb")]
    with subprocess.Popen(words, stdout=subprocess.PIPE) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.kill()


SLOW = ["shards", "one server", "current", "current, sharded"]


@pytest.fixture(params=["file", *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW)])
def store(request):
    name = f"db{next(NUMBERS)}"
    if request.param == "file":
        return Store(f"{name}.db")
    if request.param.startswith("current"):
        server = request.getfixturevalue("current_engine")
        return Store(f"{server}/{name}" + "?cluster=fleet" * request.param.endswith("sharded"))
    return Store(request.getfixturevalue("cluster").url(name, request.param == "shards"))


class Relay(BaseHTTPRequestHandler):
    def do_POST(self):
        sql = self.rfile.read(int(self.headers["Content-Length"]))
        fate = self.server.decide(sql.decode())
        if fate == "refuse":
            return self.send_error(503)

        def forward():
            try:
                with DIRECT.open(self.server.target + self.path, sql) as answer:
                    return 200, answer.read()
            except urllib.error.HTTPError as error:
                return error.code, error.read()

        if fate == "hold":
            return self.server.held.append(forward)
        status, answer = forward()
        if fate != "lose the answer":
            self.send_response(status)
            self.send_header("Content-Length", len(answer))
            self.end_headers()
            self.wfile.write(answer)

    def log_message(self, *words):
        pass


@pytest.fixture
def relay(cluster):
    """Its `decide` says what becomes of each statement. `start()` gives its store."""
    server = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    server.target, server.held = cluster.url("")[:-1], []
    server.decide = lambda sql: "pass"

    def start(certificate=None):
        if certificate:
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(certificate)
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        scheme = "https" if certificate else "http"
        return Store(f"{scheme}://127.0.0.1:{server.server_port}/db{next(NUMBERS)}")

    server.start = start
    yield server
    server.shutdown()
    server.server_close()
