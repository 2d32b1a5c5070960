"""The job's private temporary folder, which stands in for /trainyard in its pods."""

import contextlib
import importlib.util
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from trainyard.api.spec import Spec

CLEAN_UP = 'read -r _; chmod -R u+rwX -- "$@"; rm -rf -- "$@"'
SHARED_MEMORY = "/dev/shm"
MAX_RAY_PARENT = 14
"""Ray's sockets lie deep in the folder, and a socket's path holds 107 bytes."""


class Workspace:
    def __init__(self, spec: Spec) -> None:
        too_deep = spec.uses_ray and len(os.fsencode(tempfile.gettempdir())) > MAX_RAY_PARENT
        self.root = Path(tempfile.mkdtemp(prefix="trainyard-", dir="/tmp" if too_deep else None))
        self._memory = Path(SHARED_MEMORY, self.root.name)
        """Stands in for the pods' memory volumes."""
        source, self.keepalive = os.pipe()
        """The folder is removed once every process that holds this descriptor is gone, however it went."""
        self._cleaner = subprocess.Popen(
            ["/bin/sh", "-c", CLEAN_UP, "trainyard-cleaner", self.root, self._memory],
            stdin=source,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"PATH": os.pathsep.join([os.defpath, *os.get_exec_path()])},
            start_new_session=True,
        )
        os.close(source)

    def close(self) -> None:
        with contextlib.suppress(BrokenPipeError):
            os.write(self.keepalive, b"\n")  # a fork of the caller may hold the descriptor too
        os.close(self.keepalive)
        self._cleaner.wait()

    def working_directory(self, spec: Spec, folder: Path) -> Path:
        """Return the folder that all nodes run in: `folder`, or a new one that holds the spec's inline files."""
        if not (spec.code and spec.code.files):
            return folder
        for name, text in spec.code.files.items():
            path = self.root / "code" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(text.encode())
            path.chmod(0o755 if text.startswith("#!") else 0o644)
        return self.root / "code"

    def for_pod(self, serial: int, token: str, working_directory: Path) -> Path:
        """Make the folder that stands in for one pod's /trainyard, and return it."""
        folder = self.root / str(serial)
        for name in ("exchange", "lib", "home", "run", "token"):
            (folder / name).mkdir(parents=True)
        agent = importlib.util.find_spec("trainyard_agent")
        assert agent, "it is in the same distribution"
        (folder / "lib" / agent.name).symlink_to(Path(agent.origin or "").parent)
        (folder / "code").symlink_to(working_directory)
        (folder / "token" / "token").write_text(token)
        return folder

    def give_memory(self, pod_folder: Path, node_rank: int) -> None:
        """Give a pod an empty memory volume, in place of its predecessor's. Without /dev/shm, a plain folder serves."""
        volume = self._memory / str(node_rank)
        shutil.rmtree(volume, ignore_errors=True)
        with contextlib.suppress(OSError):
            if not self._memory.is_dir() or self._memory.lstat().st_uid != os.getuid():
                self._memory.mkdir(0o700)
            volume.mkdir()
            (pod_folder / "memory").symlink_to(volume)


def mirror_home(home: Path) -> None:
    """Fill `home` with links into the user's home. Ray's head needs the user's settings and one file of its own."""
    with contextlib.suppress(OSError, RuntimeError):
        for entry in Path.home().iterdir():
            if entry.name != "ray_bootstrap_config.yaml":
                (home / entry.name).symlink_to(entry)
