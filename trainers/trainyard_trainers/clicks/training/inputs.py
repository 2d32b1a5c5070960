"""Opening the training and evaluation rows, and checking that they fit each other on every rank."""

from typing import NamedTuple

from trainyard.api.trainers.ctr import Dcn, Dlrm
from trainyard_agent import JobError
from trainyard_checkpoint.storage import Location, locate
from trainyard_checkpoint.storage.errors import INVALID_DATA
from trainyard_trainers.clicks.dataset import Dataset, open_dataset
from trainyard_trainers.formats.text import listed
from trainyard_trainers.loop.group import Group


class Inputs(NamedTuple):
    training: Dataset
    evaluation: Dataset


def open_inputs(parameters: Dlrm | Dcn, group: Group) -> Inputs:
    with group.together():
        training = evaluation = open_dataset(parameters.data, parameters.slot_sizes)
        if parameters.eval_data:
            evaluation = open_dataset(parameters.eval_data, parameters.slot_sizes)
            _check_columns(training, evaluation, locate(parameters.data), locate(parameters.eval_data))
    found = group.gather((training.fingerprint, evaluation.fingerprint))
    for rank, fingerprints in enumerate(found):
        if fingerprints != found[0]:
            message = f"ranks 0 and {rank} found different rows in data or evalData"
            raise JobError(INVALID_DATA, f"{message}. Give every node the same files, or use S3 or HDFS")
    if not parameters.eval_data:
        group.warn("NoEvalData", "evalData is not set, so auc and evalLoss are measured on rows that were trained on")
    return Inputs(training, evaluation)


def _check_columns(training: Dataset, evaluation: Dataset, data: Location, eval_data: Location) -> None:
    """Refuse evaluation data whose columns do not fit the training data's.

    Columns are matched by place. Their names may differ, but one name in two places is a mistake.
    """
    if evaluation.dense_columns != training.dense_columns:
        message = f"{eval_data} has {evaluation.dense_columns} dense columns, but {data} has {training.dense_columns}"
        raise JobError(INVALID_DATA, f"{message}. Set evalData to rows of the same kind")
    ours, theirs = training.columns.names, evaluation.columns.names
    pairs = zip(theirs, ours, strict=True)
    if moved := [pair for pair in pairs if pair[0] != pair[1] and (pair[0] in ours or pair[1] in theirs)]:
        found, wanted = (listed(names) for names in zip(*moved, strict=True))
        message = f"{eval_data} has the columns {found} where {data} has {wanted}"
        raise JobError(INVALID_DATA, f"{message}. Give evalData its columns in the same order")
