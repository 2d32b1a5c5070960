"""A run's three splits, from its parameters."""

from typing import NamedTuple

from trainyard.api.trainers.modernbert import Modernbert
from trainyard_agent import JobError
from trainyard_checkpoint.storage import locate
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.loop.group import Group
from trainyard_trainers.modernbert.data.corpus import Corpus, load_corpus
from trainyard_trainers.modernbert.data.splits import Split, files_beside, own_files
from trainyard_trainers.modernbert.data.vocabulary import Vocabulary

HELD_OUT_SHARE, MAX_HELD_OUT = 0.05, 1000


class Data(NamedTuple):
    training: Corpus
    evaluation: Corpus
    test: Corpus | None


def load_data(parameters: Modernbert, vocabulary: Vocabulary, max_length: int, group: Group) -> Data:
    """Find and tokenise the splits, and hold out rows if there is no eval split. This asks no other rank."""
    data = locate(parameters.data)
    given: dict[Split, str | None] = {
        "eval": parameters.eval_data,
        "test": parameters.test_data,
        "train": parameters.data,  # the largest comes last, so that a fault in the others shows early
    }
    files = {split: own_files(locate(uri), split) if uri else files_beside(data, split) for split, uri in given.items()}
    others = {file.uri for file in files["eval"] + files["test"]}
    files["train"] = [file for file in files["train"] if file.uri not in others] or files["train"]
    found = {
        split: load_corpus(files[split], parameters.text_column, vocabulary, max_length)
        for split in files
        if files[split]
    }
    for split, corpus in found.items():
        group.say(f"{split}: {len(corpus):,} rows, {len(corpus.tokens):,} tokens; {corpus.cut:,} cut to {max_length:,}")
    if skipped := [f"{corpus.skipped:,} in {split}" for split, corpus in found.items() if corpus.skipped]:
        group.warn("RowsSkipped", f"rows that are null or empty, or lack the column: {', '.join(skipped)}")
    training = found["train"]
    if "eval" in found:
        return Data(training, found["eval"], found.get("test"))
    kept = len(training) - min(MAX_HELD_OUT, max(1, int(len(training) * HELD_OUT_SHARE)))
    if not kept:
        raise JobError(INVALID_DATA, f"{data} has one row and no eval split. Add rows, or set evalData")
    group.warn("RowsHeldOut", f"{data} has no eval split, so its last {len(training) - kept:,} row(s) serve as one")
    return Data(training.part(0, kept), training.part(kept, len(training)), found.get("test"))
