"""Parameters from JSON and flags."""

import pytest

from tests.storage.failures import fails
from trainyard.api.trainers.mnist import Mnist
from trainyard_trainers.loop.command_line import parse


@pytest.mark.parametrize("name", ["batchSize", "batch_size"])
def test_flags_override_the_json(name):
    given = f'{{"data": "a", "{name}": 8, "epochs": 5}}'
    parsed = parse(Mnist, ["--batch-size", "16", "--parameters", given, "--learning-rate=1e-3"])
    assert parsed == Mnist(data="a", batch_size=16, epochs=5, learning_rate=0.001)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "data: Field required"),
        (["--data"], "expected one argument"),
        (["--data", "a", "--epoch", "hush"], "unknown flag --epoch"),
        (["hush"], "without its flag"),
        (["--data", "a", "--batch-size", "0"], "batchSize"),
        (["--data", "a", "--learning-rate", "inf"], "learningRate"),
        (["--data", "a", "--learning-rate", "nan"], "learningRate"),
        (["--parameters", '{"data": "a", "epoch": "hush"}'], "epoch: Extra"),
        (["--parameters", "{"], "not JSON"),
        (["--parameters", "[" * 100_000], "not JSON"),
        (["--parameters", "[]"], "JSON object"),
    ],
)
def test_mistakes_are_named(arguments, words):
    with fails("InvalidParameters", words, hiding=["hush"]):
        parse(Mnist, arguments)


def test_help_describes_every_parameter(capsys):
    with pytest.raises(SystemExit):
        parse(Mnist, ["--help"])
    shown = "".join(capsys.readouterr().out.split())
    assert [name for name, field in Mnist.model_fields.items() if "".join(field.description.split()) not in shown] == []
