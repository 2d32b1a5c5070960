"""What a job wrote to a versioned bucket over its life, read by the formats in the docs alone."""

import gzip
import hashlib
import io
import json
import zlib


class Bucket:
    def __init__(self, s3, name, secret):
        self._s3, self.name, self._secret = s3, name, secret

    def create(self):
        self._s3.create_bucket(Bucket=self.name)
        self._s3.put_bucket_versioning(Bucket=self.name, VersioningConfiguration={"Status": "Enabled"})

    def remove(self):
        for page in list(self._pages("")):
            versions = page.get("Versions", []) + page.get("DeleteMarkers", [])
            if named := [{"Key": version["Key"], "VersionId": version["VersionId"]} for version in versions]:
                self._s3.delete_objects(Bucket=self.name, Delete={"Objects": named, "Quiet": True})
        self._s3.delete_bucket(Bucket=self.name)

    def checkpoints(self, job):
        """Return every version of the head, oldest first, and what became of each checkpoint's folder."""
        prefix, heads, folders = f"{job}/checkpoints/", [], {}
        for page in self._pages(prefix):
            for version in page.get("Versions", []) + page.get("DeleteMarkers", []):
                name, _, file = version["Key"].removeprefix(prefix).partition("/")
                at = version["LastModified"].timestamp()
                if name == "head.json":
                    heads.insert(0, json.loads(self._read(version))["content"] | {"at": at})
                    continue
                folder = folders.setdefault(name, {"files": {}, "writtenAt": 0, "deletedAt": None, "present": False})
                if "Size" in version:
                    folder["files"][file] = self._read(version)
                    folder["writtenAt"] = max(at, folder["writtenAt"])
                    folder["present"] |= version["IsLatest"]
                else:
                    folder["deletedAt"] = min(at, folder["deletedAt"] or at)
        for folder in folders.values():
            folder |= summary(folder.pop("files"))
        return {"heads": heads, "folders": folders}

    def store(self, prefix):
        """Return every set of artifacts that was ever written, and what is wrong with the store's objects."""
        objects, present = {}, set()
        for page in self._pages(prefix):
            for version in page.get("Versions", []):
                name = version["Key"].removeprefix(prefix).partition("/")[2]
                objects.setdefault(name, []).append(self._read(version))
                present |= {name} if version["IsLatest"] else set()
        return store_summary(objects, present, self._secret)

    def versions(self, *prefixes):
        """Return how many writes and deletions there have been under these prefixes."""
        pages = (page for prefix in prefixes for page in self._pages(prefix))
        return sum(len(page.get("Versions", []) + page.get("DeleteMarkers", [])) for page in pages)

    def model(self, uri):
        """Return a digest of the weights in a torch file, or of a click model's dense and sparse files."""
        key = uri.removeprefix(f"s3://{self.name}/")
        data = self._read({"Key": key})
        if key.endswith(".model"):
            sparse = key.replace("_dense_", "0_sparse_")
            return _digest([data, self._read({"Key": f"{sparse}/key"}), self._read({"Key": f"{sparse}/emb_vector"})])
        import torch

        return _digest(tensor.numpy().tobytes() for tensor in torch.load(io.BytesIO(data))["model"].values())

    def _pages(self, prefix):
        return self._s3.get_paginator("list_object_versions").paginate(Bucket=self.name, Prefix=prefix)

    def _read(self, version):
        named = {name: version[name] for name in ("Key", "VersionId") if name in version}
        return self._s3.get_object(Bucket=self.name, **named)["Body"].read()


def summary(files):
    """Return whether every piece matches its checksum, and a digest of all tensors but the generators' states."""
    if "manifest.json" not in files:
        return {"whole": False}
    manifest, pieces = json.loads(files["manifest.json"])["content"], {}
    for path, offsets, sizes, rank, start, crc32 in manifest["pieces"]:
        length = int("".join(filter(str.isdigit, manifest["tensors"][path]["dtype"])) or 8) // 8
        for size in sizes:
            length *= size
        pieces[path, *offsets] = piece = files.get(f"rank-{rank}.bin", b"")[start : start + length]
        if zlib.crc32(piece) != crc32:
            return {"whole": False}
    found = {"whole": True, "step": manifest["step"], "ranks": manifest["ranks"]}
    if taken := pieces.get(("samples/taken", 0)):
        found["taken"] = {"upTo": len(taken.rstrip(b"\0")), "once": taken.count(1)}
    if steps := pieces.get(("dealt/step", 0)):
        found["dealt"] = {"steps": steps.hex(), "most": max(pieces["dealt/taken", 0])}
    return found | {"digest": _digest(pieces[key] for key in sorted(pieces) if not key[0].startswith("/random"))}


def store_summary(objects, present, secret):
    """Describe a job's store, given every version of each object and the names of those that are still there."""
    sets = {}
    for name, (content, *_) in objects.items():
        if name.startswith("artifacts/sets/"):
            document = json.loads(content)
            entries = document.get("entries", {}).items()
            files = {path: entry.get("pieces", []) for path, entry in entries if entry["kind"] == "file"}
            used = {f"artifacts/data/{piece['data']}" for pieces in files.values() for piece in pieces}
            sets[name.removeprefix("artifacts/sets/").removesuffix(".json")] = {
                "attempt": document["attempt"],
                "files": {path: _file(pieces, objects) for path, pieces in files.items()},
                "present": {name, *used} <= present,
            }
    lasting = (name for name in objects if name.startswith(("artifacts/sets/", "artifacts/data/")))
    texts = {
        name: b"".join(map(gzip.decompress if name.endswith(".gz") else bytes, versions))
        for name, versions in objects.items()
    }
    return {
        "sets": sets,
        "overwritten": [name for name in lasting if len(set(objects[name])) > 1],
        "leaks": [name for name, text in texts.items() if secret.encode() in text],
    }


def _file(pieces, objects):
    """Return a file's length, its digest and its different bytes, or None if a piece is not as its set says."""
    content = b""
    for piece in pieces:
        data = objects.get(f"artifacts/data/{piece['data']}", [b""])[0][piece["offset"] :][: piece["length"]]
        if _digest([data]) != piece["sha256"]:
            return None
        content += data
    return {"length": len(content), "digest": _digest([content]), "bytes": sorted(set(content))[:2]}


def _digest(parts):
    return hashlib.sha256(b"".join(parts)).hexdigest()
