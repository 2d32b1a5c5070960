"""Many jobs whose pods stay unscheduled, a bare client of the API server, and stand-ins for their agents."""

import asyncio
import contextlib
import json
import ssl
import time

import aiohttp
from kubernetes import client, config

from tests.e2e.job import SMALL, manifest
from trainyard_agent.supervisor.channel import HEARTBEAT_SECONDS

AT_ONCE = 32
METADATA_ONLY = {"Accept": "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1"}


def job(name, nodes=4):
    spec = {"nodes": nodes, "resources": SMALL, "script": "train.py", "image": "never-pulled", "store": "none"}
    return manifest(name, spec | {"podTemplate": {"spec": {"schedulerName": "nobody"}}})


async def each(act, items):
    """Act on every item, with at most AT_ONCE actions under way."""
    turns = asyncio.Semaphore(AT_ONCE)

    async def in_turn(item):
        async with turns:
            return await act(item)

    return await asyncio.gather(*map(in_turn, items))


class Api:
    """A client for one namespace that talks straight to the API server, with no proxy between."""

    def __init__(self, session, namespace):
        self._session, self.namespace = session, namespace
        self.core = f"/api/v1/namespaces/{namespace}"
        self.jobs, self.pods = f"/apis/trainyard.dev/v1alpha1/namespaces/{namespace}/trainingjobs", f"{self.core}/pods"

    @classmethod
    @contextlib.asynccontextmanager
    async def open(cls, cluster):
        given = client.Configuration()
        config.load_kube_config(client_configuration=given)
        tls = ssl.create_default_context(cafile=given.ssl_ca_cert)
        if given.cert_file:
            tls.load_cert_chain(given.cert_file, given.key_file)
        headers = {credential["key"]: credential["value"] for credential in given.auth_settings().values()}
        connector, timeout = aiohttp.TCPConnector(ssl=tls), aiohttp.ClientTimeout(total=900)
        async with aiohttp.ClientSession(given.host, connector=connector, headers=headers, timeout=timeout) as session:
            with cluster.namespace() as namespace:
                api = cls(session, namespace)
                try:
                    yield api
                finally:  # in parts, since one request may take a minute at most
                    for path in (api.jobs, api.pods):
                        while (await api.send("DELETE", f"{path}?limit=500"))["items"]:
                            pass

    async def send(self, method, path, body=None):
        async with self._session.request(method, path, json=body) as response:
            assert response.ok, await response.text()
            return await response.json()

    @contextlib.asynccontextmanager
    async def changes(self, path):
        """Watch from now on, and yield an iterator over each change's kind and its object's name."""
        since = (await self.send("GET", f"{path}?limit=1"))["metadata"]["resourceVersion"]
        async with self._session.get(f"{path}?watch=1&resourceVersion={since}", headers=METADATA_ONLY) as response:
            events = (json.loads(line) async for line in response.content)
            yield ((event["type"], event["object"]["metadata"]["name"]) async for event in events)

    async def seconds_until_pods(self, count, work):
        async with self.changes(self.pods) as changes:
            began, working = time.monotonic(), asyncio.ensure_future(work)
            async for kind, _ in changes:
                if not (count := count - (kind == "ADDED")):
                    seconds = time.monotonic() - began
                    await working
                    return seconds
        raise AssertionError(f"{count} pods never came")

    async def submit(self, jobs):
        """Create the jobs, and return the seconds until all their pods exist."""
        creating = each(lambda body: self.send("POST", self.jobs, body), jobs)
        return await self.seconds_until_pods(sum(body["spec"]["nodes"] for body in jobs), creating)


class Agent:
    """A simulated agent. It uses the channel as the real one does, with the pod's real token, but runs nothing."""

    def __init__(self, token):
        self._head = f"HTTP/1.1\r\nHost: operator\r\nAuthorization: Bearer {token}\r\n"
        self._state = {"sequence": 1, "address": "10.0.0.1", "attempt": 0, "state": "idle"}
        self._news, self.ordered_at = asyncio.Event(), {}

    @classmethod
    @contextlib.asynccontextmanager
    async def crowd(cls, api, address):
        """Connect an agent for each pod of the namespace, and yield them."""
        pods = (await api.send("GET", api.pods))["items"]
        variables = {variable["name"]: variable.get("value") for variable in pods[0]["spec"]["containers"][0]["env"]}
        tls = ssl.create_default_context(cadata=variables["TRAINYARD_CHANNEL_CA"])
        host, port = variables["TRAINYARD_CHANNEL"].removeprefix("https://").split(":")
        tasks = []

        async def start(pod):
            bound = {"kind": "Pod", "apiVersion": "v1", "name": pod["metadata"]["name"]}
            asked = {"spec": {"audiences": ["trainyard.dev"], "boundObjectRef": bound}}
            agent = cls((await api.send("POST", f"{api.core}/serviceaccounts/default/token", asked))["status"]["token"])
            for talk in (agent._report, agent._listen):
                connection = await asyncio.open_connection(address, port, ssl=tls, server_hostname=host)
                tasks.append(group.create_task(talk(*connection)))
            return agent

        async with asyncio.TaskGroup() as group:
            yield await each(start, pods)
            for task in tasks:
                task.cancel()

    def tell(self, **changes):
        self._state |= changes | {"sequence": self._state["sequence"] + 1}
        self._news.set()

    async def _call(self, reader, writer, line, body=""):
        writer.write(f"{line} {self._head}Content-Length: {len(body)}\r\n\r\n{body}".encode())
        head = await reader.readuntil(b"\r\n\r\n")
        assert head.startswith(b"HTTP/1.1 200"), head
        return json.loads(await reader.readexactly(int(head.partition(b"Content-Length: ")[2].split()[0])))

    async def _report(self, reader, writer):
        with contextlib.closing(writer):
            while True:
                if self._state["state"] == "running":
                    self.tell(progress={"step": self._state["sequence"], "metrics": {"loss": "0.5"}})
                self._news.clear()
                await self._call(reader, writer, "POST /v1/report", json.dumps(self._state))
                with contextlib.suppress(TimeoutError):
                    async with asyncio.timeout(HEARTBEAT_SECONDS):
                        await self._news.wait()

    async def _listen(self, reader, writer):
        order = {"tag": ""}
        with contextlib.closing(writer):
            while True:
                order = await self._call(reader, writer, f"GET /v1/order?known={order['tag']}")
                self.ordered_at.setdefault((order["action"], order["attempt"]), time.monotonic())
                if order["action"] == "stop":
                    self.tell(state="idle")
                elif order["action"] == "run" and order["attempt"] > self._state["attempt"]:
                    self.tell(state="running", attempt=order["attempt"], failure=None, pace={"firstStepSeconds": 0.1})
