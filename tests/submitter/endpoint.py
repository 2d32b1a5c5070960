"""A real Ray head behind a real nginx, with TLS and Basic authentication."""

import base64
import contextlib
import hashlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
from pathlib import Path

import pytest

from tests.network import quiet_ray
from tests.waiting import eventually

RAY_PORTS = ("port", "dashboard-port", "dashboard-agent-listen-port", "ray-client-server-port")
FREE_PORTS = """
import random, socket, sys
ports = []
for port in random.sample(range(20000, 30000), 1000):  # above Ray's workers, below node ports and the kernel's own
    with socket.socket() as probe:
        try:
            probe.bind(("", port))
        except OSError:
            continue
    ports.append(port)
print(*ports[: int(sys.argv[1])])
"""
REQUEST = """
import sys, urllib.request
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
sys.stdout.buffer.write(opener.open(urllib.request.Request(sys.argv[2], method=sys.argv[1]), timeout=30).read())
"""
NGINX = """
daemon off;
master_process off;
pid {folder}/nginx.pid;
events {{}}
http {{
  access_log {folder}/access.log;
  client_body_temp_path {folder}/body;
  proxy_temp_path {folder}/proxy;
  fastcgi_temp_path {folder}/fastcgi;
  uwsgi_temp_path {folder}/uwsgi;
  scgi_temp_path {folder}/scgi;
  map $http_upgrade $hop {{ default upgrade; "" close; }}
  server {{
    listen {ip}:{port} ssl;
    ssl_certificate {folder}/server.crt;
    ssl_certificate_key {folder}/server.key;
    auth_basic Ray;
    auth_basic_user_file {folder}/users;
    client_max_body_size 100m;
    proxy_http_version 1.1;
    proxy_set_header Authorization "";
    proxy_set_header Upgrade $http_upgrade;
    proxy_set_header Connection $hop;
    location / {{ proxy_pass {ray}/; }}
    location /bearer/ {{
      auth_basic off;
      if ($http_authorization != "Bearer {token}") {{ return 403; }}
      proxy_pass {ray}/;
    }}
    location /no-upgrade/ {{ proxy_set_header Authorization ""; proxy_pass {ray}/; }}
    location /small/ {{ client_max_body_size 1k; proxy_pass {ray}/; }}
    location /moved/ {{ return 302 https://{ip}:{port}/elsewhere?state=1; }}
    location /page/ {{ return 200 "<title>Welcome</title>"; }}
  }}
}}
"""


class Endpoint:
    """`address` takes `username` and `password`, and `address`/bearer takes `token`. `ca` is PEM text."""

    def __init__(self, prefix, ip, folder):
        self.prefix, self.folder, self._ip = list(prefix), folder, ip
        found = subprocess.check_output([*prefix, sys.executable, "-IS", "-c", FREE_PORTS, str(len(RAY_PORTS) + 2)])
        self._port, self.unused_port, *ports = map(int, found.split())
        self._ray_ports = dict(zip(RAY_PORTS, ports, strict=True))
        self.address = f"https://{ip}:{self._port}"
        self.dashboard = f"http://127.0.0.1:{self._ray_ports['dashboard-port']}"
        self.username, self.password, self.token = "researcher", secrets.token_hex(12), secrets.token_hex(12)
        self.ca = _make_certificates(folder, ip)
        self._proxy = None

    def jobs(self):
        """The submitted jobs, as Ray describes them: submission_id, status, entrypoint, runtime_env, metadata, ..."""
        return [job for job in json.loads(self.request("GET", "/api/jobs/")) if job["submission_id"]]

    def request(self, method, path):
        """Straight to Ray, past the proxy."""
        words = [*self.prefix, sys.executable, "-IS", "-c", REQUEST, method, self.dashboard + path]
        return subprocess.run(words, capture_output=True, check=True).stdout

    def requests(self):
        """The proxy's access log."""
        return (self.folder / "access.log").read_text()

    def start_proxy(self):
        digest = base64.b64encode(hashlib.sha1(self.password.encode()).digest()).decode()
        (self.folder / "users").write_text(f"{self.username}:{{SHA}}{digest}\n")
        config, pid = self.folder / "nginx.conf", self.folder / "nginx.pid"
        values = {"ip": self._ip, "port": self._port, "ray": self.dashboard, "token": self.token}
        config.write_text(NGINX.format(folder=self.folder, **values))
        pid.unlink(missing_ok=True)
        words = [_nginx(), "-e", self.folder / "nginx.log", "-c", config]
        self._proxy = subprocess.Popen([*self.prefix, "setpriv", "--pdeathsig=KILL", *words])
        eventually(lambda: pid.exists() or self._proxy.poll() is not None, "nginx")
        assert self._proxy.poll() is None, (self.folder / "nginx.log").read_text()

    def stop_proxy(self):
        if self._proxy:
            self._proxy.kill()
            self._proxy.wait()

    @contextlib.contextmanager
    def _head(self, cpus):
        """Ray lives in a PID namespace of its own, which ends when the pipe to its first process closes."""
        temporary = tempfile.mkdtemp(prefix="ray")  # short, because it holds sockets
        start = ["python", "-m", "ray.scripts.scripts", "start", "--head", "--disable-usage-stats"]
        start += [f"--node-ip-address={self._ip}", "--dashboard-host=127.0.0.1", f"--temp-dir={temporary}"]
        start += [f"--num-cpus={cpus}", "--num-gpus=0", f"--object-store-memory={200 * 2**20}"]
        start += [f"--{name}={port}" for name, port in self._ray_ports.items()]
        unshare = ["unshare", "--pid", "--fork", "--kill-child", "--mount-proc"]
        log = self.folder / "ray.log"
        with log.open("wb") as output:
            head = subprocess.Popen(
                [*self.prefix, *unshare, "sh", "-c", '"$@" && cat', "sh", *start],
                stdin=subprocess.PIPE,
                stdout=output,
                stderr=output,
                env=_environment_without_trainyard(self.folder),
                cwd=self.folder,
            )
        try:
            eventually(lambda: head.poll() is not None or "Ray runtime started" in log.read_text(), "Ray", 120)
            assert head.poll() is None, log.read_text()
            eventually(self._answers, "Ray's Jobs API", 120)
            yield
        finally:
            head.stdin.close()
            with contextlib.suppress(subprocess.TimeoutExpired):
                head.wait(10)
            head.kill()
            head.wait()
            shutil.rmtree(temporary, ignore_errors=True)

    def _answers(self):
        with contextlib.suppress(subprocess.CalledProcessError):
            return self.request("GET", "/api/version")


@contextlib.contextmanager
def ray_endpoint(prefix, ip, folder, cpus=2):
    """`prefix` is the words that run a command in a network with no route out, in which `ip` is a local address."""
    _nginx()
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    endpoint = Endpoint(prefix, ip, folder)
    with endpoint._head(cpus):
        try:
            endpoint.start_proxy()
            yield endpoint
        finally:
            endpoint.stop_proxy()


def _nginx():
    program = shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")
    return program or (pytest.fail if os.environ.get("CI") == "true" else pytest.skip)("nginx is not installed")


def _environment_without_trainyard(home):
    """A virtual environment that borrows this one's packages, but not its editable install. It is also small, and Ray
    copies it for each job that has requirements."""
    own = home / "venv"
    venv.create(own, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": str(own)}))
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib") + "\n")
    dropped = ("PIP_", "PYTHON", "TRAINYARD_", "VIRTUAL_ENV")
    return {name: value for name, value in quiet_ray(home).items() if not name.startswith(dropped)} | {
        "PATH": f"{own / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "PIP_NO_INDEX": "1",
        "RAY_AUTH_MODE": "disabled",
        "RAY_memory_monitor_refresh_ms": "0",
    }


def _make_certificates(folder, ip):
    def issue(name, *options):
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout", f"{name}.key"]
        words = ["openssl", "req", "-x509", *key, "-days", "2", "-subj", f"/CN=test {name}", "-out", f"{name}.crt"]
        subprocess.run([*words, *options], cwd=folder, check=True, capture_output=True)

    issue("ca", "-addext", "keyUsage=keyCertSign")
    leaf = ["-addext", f"subjectAltName=IP:{ip}", "-addext", "basicConstraints=CA:FALSE"]
    issue("server", "-CA", "ca.crt", "-CAkey", "ca.key", *leaf)
    return (folder / "ca.crt").read_text()
