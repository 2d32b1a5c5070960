"""A user's text passes the kubelet's expansion and then the agent's, and comes out as it was meant."""

import json

from hypothesis import example, given, settings
from hypothesis import strategies as st

from tests.runtimes.jobs import environment, kubelet_expand, pod_of, trainer
from trainyard_agent.supervisor.launch import Launch, expand

QUICK = settings(max_examples=50)
PIECES = ["$", "$$", "(", ")", "$(HOME)", "$(RANK)", "$(UNSET)", "--", "--nodes=9", " ", "'", '"', "\\", "\n", ";", "é"]
texts = st.lists(st.sampled_from(PIECES), min_size=1, max_size=6).map("".join)


def words_of(pod):
    seen = environment(pod)
    launch = Launch.parse([kubelet_expand(word, seen) for word in trainer(pod)["args"]])
    return launch.expanded(seen | {"RANK": "7"})


@QUICK
@given(texts)
def test_a_scripts_name_stays_text(text):
    assert words_of(pod_of(script=text)) == [text]


@QUICK
@given(texts)
def test_a_trainers_parameter_stays_text(text):
    assert json.loads(words_of(pod_of(trainer={"mnist": {"data": text}}))[-1])["data"] == text


@QUICK
@given(texts)
def test_a_checkpoint_uri_stays_text(text):
    assert environment(pod_of(checkpoint={"uri": text}))["TRAINYARD_CHECKPOINT_URI"] == text


@QUICK
@given(st.lists(texts, min_size=1, max_size=3))
@example(["$(RANK)", "$$(RANK)", "--"])
def test_commands_and_arguments_expand_once_with_the_ranks_own_variables(words):
    pod = pod_of(command=words, args=words)
    assert words_of(pod) == [kubelet_expand(word, environment(pod) | {"RANK": "7"}) for word in words * 2]


@QUICK
@given(texts)
def test_a_variables_value_is_not_expanded_again(text):
    assert expand("$(VALUE)", {"VALUE": text, "HOME": "/home"}) == text
