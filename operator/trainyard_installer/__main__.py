"""Copies the agent and the job's code. The container's termination message says which code, or why it failed."""

import argparse
import importlib.util
import json
import os
import shutil
import sys
from pathlib import Path

from trainyard_agent import JobError
from trainyard_installer import sources


def copy_package(name: str, library: Path) -> None:
    spec = importlib.util.find_spec(name)
    assert spec
    assert spec.origin
    shutil.copytree(Path(spec.origin).parent, library / name, dirs_exist_ok=True)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", type=Path, help="the folder for the agent and the checkpoint package")
    parser.add_argument("--agent-only", action="store_true", help="leave out the checkpoint package")
    parser.add_argument("--code", type=Path, help="the working directory to fill")
    parser.add_argument("--files", type=Path, help="a mounted ConfigMap of files")
    parser.add_argument("--config-map", type=Path, help="a mounted ConfigMap of files, or of one archive")
    parser.add_argument("--uri", help="an archive on S3")
    parser.add_argument("--version", help="the version of that object, if its bucket keeps versions")
    parser.add_argument("--tell", type=Path, default="/dev/termination-log")
    return parser.parse_args()


def main() -> int:
    options = parse()
    os.umask(0o002)
    if options.library:
        copy_package("trainyard_agent", options.library)
        if not options.agent_only:
            copy_package("trainyard_checkpoint", options.library)
    try:
        if options.files:
            sources.copy_files(options.files, options.code)
        elif options.config_map:
            options.tell.write_text(json.dumps(sources.from_config_map(options.config_map, options.code)))
        elif options.uri:
            options.tell.write_text(json.dumps(sources.from_s3(options.uri, options.version, options.code)))
    except JobError as error:
        print(f"{error.reason}: {error}", file=sys.stderr)
        options.tell.write_text(json.dumps({"reason": error.reason, "message": str(error)[:600], "retry": error.retry}))
        return 1
    return 0


if __name__ == "__main__":
    sys.exit(main())
