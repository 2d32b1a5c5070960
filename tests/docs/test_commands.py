"""The targets, verbs and flags that the docs name exist."""

import contextlib
import functools
import importlib
import io
import re
import shlex
import subprocess
import sys

import pytest
import typer

from tests.chart.objects import settings_of
from tests.docs.pages import ROOT, blocks, first_cells, spans
from trainyard.api.trainers import Trainer
from trainyard.cli import app
from trainyard_trainers.loop.command_line import parse

TRAINYARD = typer.main.get_command(app)
TRAINERS = {f"trainyard_trainers.{name}": field.annotation.__args__[0] for name, field in Trainer.model_fields.items()}
CONVERTERS = ["trainyard_trainers.clicks.generate", "trainyard_trainers.clicks.criteo"]
MAKE = r"(^|\w=\S+ |&& )make "
RUN_BY_MAKE = {"bench": "benchmarks", "soak": "tests.soak"}
FLAGS_OF_OTHERS = {"--build-arg", "--no-deps", "--reuse-values"}


def commands(pattern):
    """Yield each span or line of shell that matches, as its place in the docs and its words after the match."""
    for piece in spans() + blocks("sh", "console"):
        for line in piece.text.replace("\\\n", " ").splitlines():
            if start := re.search(pattern, line.partition(" # ")[0]):
                yield piece, shlex.split(re.split(r" [|>#] | && |; ", line[start.end() :])[0])


def flags(words):
    own = words[: words.index("--")] if "--" in words else words
    return {word.partition("=")[0] for word in own if re.match("--?[a-zA-Z]", word)}


def flags_of_verb(command):
    return {"-h", "--help", *(name for parameter in command.params for name in parameter.opts)}


@functools.cache
def help_of(module):
    if module not in (*TRAINERS, *CONVERTERS):
        return subprocess.check_output([sys.executable, "-m", module, "--help"], cwd=ROOT, text=True)
    with contextlib.redirect_stdout(io.StringIO()) as text, pytest.raises(SystemExit):
        parse(TRAINERS[module], ["--help"]) if module in TRAINERS else importlib.import_module(module).main(["--help"])
    return text.getvalue()


def flags_of_module(module):
    return set(re.findall(r"(?<![\w-])--?[a-z][\w-]*", help_of(module)))


def test_make_targets():
    targets = set(re.findall(r"(?m)^(\w+):.*## ", (ROOT / "Makefile").read_text()))
    assert {"demo", "test"} <= {words[0] for _, words in commands(MAKE)} <= targets


def test_the_arguments_that_make_passes_on():
    for piece, (target, *words) in commands(MAKE):
        passed = shlex.split(" ".join(word.removeprefix("ARGS=") for word in words))
        if target in RUN_BY_MAKE and passed:
            assert flags(passed) <= flags_of_module(RUN_BY_MAKE[target]), piece


def test_the_verbs_of_the_cluster_script():
    usage = subprocess.run([ROOT / "hack/cluster"], capture_output=True, text=True).stderr
    verbs = set(re.findall(r"(?m)^  ([a-z0-9-]+) ", usage))
    named = {words[0].partition(")")[0] for _, words in commands(r"hack/cluster (?=\w)")}
    assert {"run"} <= named <= verbs


def test_the_table_of_verbs_is_complete():
    assert {cell.split()[0] for cell in first_cells("cli", "Verb")} == TRAINYARD.commands.keys()


def test_trainyards_verbs_and_flags():
    whole = list(commands(r"^(\$ |kubectl )?trainyard "))
    short = [found for found in commands(f"^(?=({'|'.join(TRAINYARD.commands)}) )") if found[0].page.stem == "cli"]
    assert whole
    for piece, words in whole + short:
        command = TRAINYARD if words[0].startswith("-") else TRAINYARD.commands.get(words[0])
        assert command, f"{piece}: no verb {words[0]}"
        assert flags(words) <= flags_of_verb(command), piece


def test_the_flags_of_our_modules():
    found = list(commands(r"-m (?=trainyard_trainers\.[a-z]|benchmarks|tests\.)"))
    assert found
    for piece, (module, *words) in found:
        assert flags(words) <= flags_of_module(module), piece


def test_the_benchmarks_names():
    for piece, words in commands(r'python -m benchmarks |make bench ARGS=(?=")'):
        names = re.match(r"[a-z_ ]*", " ".join(words))[0].split()
        assert set(names) <= set(re.findall(r"\w+", help_of("benchmarks"))), piece


def test_flags_that_stand_alone():
    of_trainyard = set().union(*map(flags_of_verb, [TRAINYARD, *TRAINYARD.commands.values()]))
    modules = {"benchmarks": RUN_BY_MAKE.values(), "development": RUN_BY_MAKE.values(), "cli": (), "local": ()}
    unknown = []
    for piece, words in commands("^(?=--[a-z])"):
        if missing := flags(words) - of_trainyard - FLAGS_OF_OTHERS:
            missing -= set().union(*map(flags_of_module, modules.get(piece.page.stem, [*TRAINERS, *CONVERTERS])))
        unknown += [f"{piece} {flag}" for flag in missing]
    assert not unknown


def test_what_helm_is_told_to_set(render):
    installs = list(commands("^helm (install|upgrade) (?=.*--set )"))
    assert installs
    for piece, words in installs:
        values = [words[at + 1].replace("$REGISTRY", "example.com") for at, word in enumerate(words) if word == "--set"]
        assert settings_of(render(*values)) != settings_of(render()), piece
