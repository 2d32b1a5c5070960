"""A real agent under a stand-in for the operator."""

import http.server
import json
import subprocess
import sys
import textwrap
import threading

from tests.waiting import eventually
from trainyard_agent import processes
from trainyard_agent.supervisor.launch import LIBRARY

PROGRAM = """
import os, signal, sys
signal.signal(signal.SIGTERM, lambda *_: sys.exit("saved"))
print("rank", os.getpid())
while True:
    signal.pause()
"""


class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        report = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with self.server.changed:
            self.server.report = report
            self.server.changed.notify_all()
        self.answer({"recorded": report["sequence"]})

    def do_GET(self):
        with self.server.changed:
            self.server.changed.wait_for(lambda: not self.path.endswith(f"={self.server.order['tag']}"), 60)
        self.answer(self.server.order)

    def answer(self, document):
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(document).encode())

    def log_message(self, *_):
        pass


class Pod(http.server.ThreadingHTTPServer):
    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        self.folder, self.changed, self.report = folder, threading.Condition(), {}
        self.order = {"action": "wait", "tag": 0}
        self.tell("wait", 0)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """The agent may be gone before its answer."""

    def start(self, *options, program=PROGRAM, words=("script", "train.py"), more=(), **keywords):
        (self.folder / "train.py").write_text(textwrap.dedent(program))
        (self.folder / "token").touch()
        variables = {
            "TRAINYARD_CHANNEL": f"http://127.0.0.1:{self.server_port}",
            "TRAINYARD_CHANNEL_TOKEN": "token",
            "TRAINYARD_RUN": str(self.folder),
            "TRAINYARD_POD_IP": "127.0.0.1",
            "HOME": str(self.folder),
            **dict(more),
        }
        words = [sys.executable, "-I", f"{LIBRARY}/trainyard_agent/__main__.py", *options, "--", *words]
        streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        self.agent = subprocess.Popen(words, env=variables, cwd=self.folder, **{**streams, **keywords})

    def tell(self, action, attempt, **fields):
        with self.changed:
            self.order = {"action": action, "attempt": attempt, "tag": str(int(self.order["tag"] or 0) + 1), **fields}
            self.changed.notify_all()

    def reports(self, condition=lambda report: True, **expected):
        """Waits for a report that has these fields and meets the condition, and returns it."""

        def arrived():
            return self.report and expected.items() <= self.report.items() and condition(self.report)

        with self.changed:
            assert self.changed.wait_for(arrived, 60), self.report
            return self.report

    def awaits_its_helpers(self):
        eventually(lambda: not processes.descendants(of=self.agent.pid), "the agent's helpers to end")

    def logs(self, words):
        return next(line for line in self.agent.stdout if words in line)

    def run(self, attempt):
        self.tell("run", attempt, address="127.0.0.1", port=1)
        return int(self.logs("] rank ").split()[-1])
