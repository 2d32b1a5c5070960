"""Real clicks."""

import os

import pytest
from sklearn.metrics import roc_auc_score

from tests.ctr.runs import keeping_predictions, metrics, predictions
from trainyard.api.trainers.slots import DCN_SLOT_SIZES
from trainyard_trainers.clicks.criteo import convert

FULL_DATA = os.environ.get("TRAINYARD_DATA")
TUNED = {"dlrm": {"epochs": 4, "embeddingLearningRate": 3}, "dcn": {"epochs": 7, "embeddingLearningRate": 10}}
"""Chosen, like the learning rate, by training on rows 1 to 6,000 and evaluating on the next 2,000."""


@pytest.mark.slow
@pytest.mark.skipif(not FULL_DATA, reason="TRAINYARD_DATA does not name a folder that holds criteo/")
@pytest.mark.parametrize("name", TUNED)
def test_the_last_2000_rows_reach_an_auc_of_071(launch, tmp_path, name):
    written = convert(f"{FULL_DATA}/criteo/train-10k.txt", str(tmp_path), DCN_SLOT_SIZES, eval_rows=2000)
    data = {"data": written.data, "evalData": written.eval_data, "slotSizes": list(DCN_SLOT_SIZES)}
    settings = {**TUNED[name], "learningRate": 0.1, "batchSize": 64, "evalEvery": 0}
    ranks = launch(name, 2, program=keeping_predictions, small=False, **data, **settings)
    (logits, labels), reported = predictions(ranks), metrics(ranks)
    print(f"figure: {name}: AUC {reported['auc']:.3f}, log loss {reported['evalLoss']:.3f}")
    assert reported["evalRows"] == len(labels) == 2000
    assert reported["auc"] == pytest.approx(roc_auc_score(labels, logits), abs=1e-6)
    assert reported["auc"] >= 0.71
