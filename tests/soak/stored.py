"""What a job wrote to a versioned bucket over its life, read by the format in docs/checkpoints.md alone."""

import hashlib
import io
import json
import zlib


class Bucket:
    def __init__(self, s3, name):
        self._s3, self.name = s3, name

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
    return found | {"digest": _digest(pieces[key] for key in sorted(pieces) if not key[0].startswith("/random"))}


def _digest(parts):
    return hashlib.sha256(b"".join(parts)).hexdigest()
