"""A current ClickHouse engine, from chdb's library, behind as much of HTTP as sear uses.

usage: chdb_server.py LIBRARY FOLDER. It prints its port. Its cluster "fleet" is itself alone.
"""
import ctypes
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path


class Result(ctypes.Structure):
    _fields_ = [
        ("bytes", ctypes.c_void_p),
        ("size", ctypes.c_size_t),
        ("figures", ctypes.c_uint64 * 4),
        ("error", ctypes.c_char_p),
    ]


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        sql = self.rfile.read(int(self.headers["Content-Length"]))
        result = engine.query_conn(connection, sql, b"TabSeparated").contents
        answer = result.error or ctypes.string_at(result.bytes, result.size)
        self.send_response(400 if result.error else 200)
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, *words):
        pass


config = Path(sys.argv[2], "config.xml")
config.write_text(
    "<clickhouse><tcp_port>9</tcp_port><remote_servers><fleet><shard><replica><host>127.0.0.1"
    "</host><port>9</port></replica></shard></fleet></remote_servers></clickhouse>"
)
engine = ctypes.CDLL(sys.argv[1])
engine.connect_chdb.restype = ctypes.POINTER(ctypes.c_void_p)
engine.query_conn.restype = ctypes.POINTER(Result)
words = [b"clickhouse", f"--path={sys.argv[2]}/data".encode(), f"--config-file={config}".encode()]
connection = ctypes.c_void_p(engine.connect_chdb(len(words), (ctypes.c_char_p * 3)(*words))[0])
server = HTTPServer(("127.0.0.1", 0), Handler)
print(server.server_port, flush=True)
server.serve_forever()
