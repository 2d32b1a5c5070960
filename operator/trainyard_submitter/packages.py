"""Packs the archives that Ray unpacks on its nodes. The same files give the same bytes, and so the same name."""

import hashlib
import importlib.util
import shutil
import stat
import zipfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from trainyard_submitter.causes import CODE_INVALID, CODE_TOO_LARGE, Failure

MAX_BYTES = 100 * 2**20  # what Ray's dashboard takes in one request
LEFT_OUT = ("__pycache__", ".git")

Entry = tuple[str, Path]
"""A name in the archive, and the file or folder that it stands for."""
Content = Iterable[Entry]


def entries(folder: Path, prefix: str = "", above: tuple[Path, ...] = ()) -> Iterator[Entry]:
    """Yield a folder's entries, without a mounted volume's own `..` names. Links are followed, as Ray unpacks none."""
    above = (*above, folder.resolve())
    for path in sorted(folder.iterdir()):
        if path.name in LEFT_OUT or path.name.startswith(".."):
            continue
        if path.is_file():
            yield prefix + path.name, path
        elif path.is_dir() and path.resolve() not in above:
            yield f"{prefix}{path.name}/", path
            yield from entries(path, f"{prefix}{path.name}/", above)


def library(trainer: bool) -> Iterator[Entry]:
    """Yield the entries of Trainyard's packages that a remote program may import."""
    for name in ("trainyard_agent", "trainyard_checkpoint", *(["trainyard_trainers"] if trainer else [])):
        yield from entries(_folder_of(name), f"{name}/")
    if trainer:
        yield "trainyard/__init__.py", _folder_of("trainyard") / "__init__.py"
        yield from entries(_folder_of("trainyard") / "api", "trainyard/api/")


def pack(content: Content, folder: Path) -> Path:
    """Write an archive into the folder under the name that it will have on the cluster, and return its path."""
    draft = folder / "draft.zip"
    try:
        with draft.open("wb") as file, zipfile.ZipFile(file, "w") as archive:
            for name, path in content:
                _add(archive, name, path)
                _check_size(file.tell(), name)
    except (OSError, UnicodeError) as error:
        raise Failure(CODE_INVALID, f"cannot pack the working directory for Ray: {error}") from None
    _check_size(draft.stat().st_size, "its last file")
    with draft.open("rb") as packed:
        digest = hashlib.file_digest(packed, "sha256").hexdigest()
    return draft.rename(folder / f"_ray_pkg_{digest[:40]}.zip")


def _add(archive: zipfile.ZipFile, name: str, path: Path) -> None:
    entry, found = zipfile.ZipInfo(name), path.stat()
    executable = entry.is_dir() or found.st_mode & stat.S_IXUSR
    entry.external_attr = (stat.S_IFMT(found.st_mode) | (0o755 if executable else 0o644)) << 16
    if entry.is_dir():
        archive.writestr(entry, b"")
        return
    entry.compress_type, entry.file_size = zipfile.ZIP_DEFLATED, found.st_size
    with path.open("rb") as source, archive.open(entry, "w") as target:
        shutil.copyfileobj(source, target)


def _check_size(size: int, reached_at: str) -> None:
    if size >= MAX_BYTES:
        message = (
            f"spec.code passes {MAX_BYTES >> 20} MiB zipped at {reached_at}, and Ray takes no more."
            " Keep data and models out of it, and read them from storage"
        )
        raise Failure(CODE_TOO_LARGE, message)


def _folder_of(package: str) -> Path:
    spec = importlib.util.find_spec(package)  # without importing it, which would need torch
    assert spec
    assert spec.origin
    return Path(spec.origin).parent
