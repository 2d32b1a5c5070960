"""What the commands that write click data share: their flags, and what they print at the end."""

import argparse
import json
import re
import sys
from collections.abc import Callable, Sequence

from trainyard.api.trainers.slots import DCN_SLOT_SIZES, DLRM_SLOT_SIZES
from trainyard_agent import JobError
from trainyard_trainers.clicks.writing.layout import ROWS_PER_FILE, Written

NAMED_SIZES = {"dlrm": DLRM_SLOT_SIZES, "dcn": DCN_SLOT_SIZES}


def parser_for(module: str, description: str | None) -> argparse.ArgumentParser:
    program = f"python -m trainyard_trainers.clicks.{module}"
    parser = argparse.ArgumentParser(prog=program, description=description, allow_abbrev=False)
    parser.add_argument("--output", required=True, help="The folder or URI that gets train/ and val/.")
    parser.add_argument("--slot-sizes", type=_sizes, default="dlrm", help="dlrm (the default), dcn, or such as 9,5,70.")
    parser.add_argument("--rows-per-file", type=int, default=ROWS_PER_FILE, help="Default: %(default)s.")
    parser.add_argument("--overwrite", action="store_true", help="Replace the files of an earlier run.")
    return parser


def run(write: Callable[..., Written], parser: argparse.ArgumentParser, arguments: Sequence[str] | None) -> None:
    """Parse the flags and write the data. Standard output gets only the trainer's parameters, as JSON."""
    given = parser.parse_args(arguments)
    try:
        written = write(**vars(given))
    except JobError as error:
        sys.exit(f"{error.reason}: {error.message}")
    print(f"Wrote {written.rows:,} training and {written.eval_rows:,} evaluation rows. Parameters:", file=sys.stderr)
    evaluation = {"evalData": written.eval_data} if written.eval_data else {}
    print(json.dumps({"data": written.data, **evaluation, "slotSizes": given.slot_sizes}))


def _sizes(text: str) -> Sequence[int]:
    if named := NAMED_SIZES.get(text.strip().lower()):
        return named
    try:
        return [int(word) for word in re.split(r"[\s,]+", text.strip("[], \n"))]
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is not dlrm, dcn or a list of whole numbers") from None
