"""ClickHouse servers of our own, on loopback: one for each shard of the cluster "fleet"."""
import contextlib
import socket
import subprocess
import time
import urllib.request
from pathlib import Path

PROGRAM = "/usr/sbin/clickhouse-server"
PASSWORD = 'it\'s "a" secret'
CONFIG = """<yandex>
<logger><level>warning</level><log>{folder}/log</log></logger>
<listen_host>{host}</listen_host>
<http_port>{http}</http_port><tcp_port>{tcp}</tcp_port>
<path>{folder}/data/</path><tmp_path>{folder}/tmp/</tmp_path>
<users_config>users.xml</users_config><default_profile>default</default_profile>
<mark_cache_size>67108864</mark_cache_size><timezone>UTC</timezone>
<remote_servers><fleet>{shards}</fleet></remote_servers>
</yandex>"""
SHARD = "<shard><replica><host>{}</host><port>{}</port></replica></shard>"
USER = """<{0}><password>{1}</password><networks><ip>127.0.0.0/8</ip></networks>
<profile>{0}</profile><quota>default</quota></{0}>"""
USERS = f"""<yandex>
<profiles><default/><reader><readonly>1</readonly></reader></profiles>
<users>{USER.format("default", "")}{USER.format("reader", PASSWORD)}</users>
<quotas><default/></quotas>
</yandex>"""
DIRECT = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def free_ports(count):
    with contextlib.ExitStack() as stack:
        sockets = [stack.enter_context(socket.socket()) for _ in range(count)]
        for each in sockets:
            each.bind(("127.0.0.1", 0))
        return [each.getsockname()[1] for each in sockets]


class Cluster:
    def __init__(self, folder, count=2):
        """The servers share the number of their port for HTTP, as sear expects."""
        self.port, *own = free_ports(count + 1)
        self.hosts = [f"127.0.0.{n + 1}" for n in range(count)]
        self.folders = [Path(folder, host) for host in self.hosts]
        self.processes = {}
        shards = "".join(map(SHARD.format, self.hosts, own))
        for host, tcp, place in zip(self.hosts, own, self.folders):
            place.mkdir(parents=True)
            text = CONFIG.format(folder=place, host=host, http=self.port, tcp=tcp, shards=shards)
            (place / "config.xml").write_text(text)
            (place / "users.xml").write_text(USERS)

    def start(self, *shards):
        shards = shards or range(len(self.hosts))
        for shard in shards:
            words = [PROGRAM, f"--config-file={self.folders[shard]}/config.xml"]
            quiet = dict(stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
            self.processes[shard] = subprocess.Popen(words, cwd=self.folders[shard], **quiet)
        for shard in shards:
            while not self.answers(shard):
                log = self.folders[shard] / "log"
                assert self.processes[shard].poll() is None, log.read_text()
                time.sleep(0.02)

    def answers(self, shard):
        with contextlib.suppress(OSError):
            return self.ask("SELECT 1", shard)

    def kill(self, *shards):
        for shard in shards or list(self.processes):
            self.processes[shard].kill()
            self.processes.pop(shard).wait()

    def ask(self, sql, shard=0):
        url = f"http://{self.hosts[shard]}:{self.port}/"
        with DIRECT.open(url, sql.encode(), timeout=300) as answer:
            return answer.read().decode()

    def url(self, database, sharded=False):
        return f"http://{self.hosts[0]}:{self.port}/{database}" + "?cluster=fleet" * sharded
