"""Strategic merge."""

import copy

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trainyard.api.merge import compose, merge

A, B = {"name": "a", "image": "1"}, {"name": "b", "image": "2"}


@pytest.mark.parametrize(
    ("base", "patch", "merged"),
    [
        ({"a": {"x": 1, "y": 1}}, {"a": {"y": 2}, "b": 0}, {"a": {"x": 1, "y": 2}, "b": 0}),
        ({"a": 1, "b": 1}, {"a": None, "c": None}, {"b": 1}),
        ({"a": {"x": 1}}, {"a": {"$patch": "delete"}}, {}),
        ({"a": {"x": 1}}, {"a": {"$patch": "replace", "y": 2}}, {"a": {"y": 2}}),
        ({}, {"a": {"$patch": "replace", "x": None, "y": False}}, {"a": {"y": False}}),
        ({"args": ["a"], "tolerations": [A]}, {"args": [], "tolerations": [B]}, {"args": [], "tolerations": [B]}),
    ],
)
def test_objects(base, patch, merged):
    assert merge(base, patch) == merged


@pytest.mark.parametrize(
    ("field", "base", "patch", "merged"),
    [
        ("containers", [A], [], [A]),
        ("containers", [A], [B, {"name": "a", "tty": True}], [A | {"tty": True}, B]),
        ("containers", [A, B], [{"name": "a", "$patch": "delete"}], [B]),
        ("containers", [A], [{"name": "b", "$patch": "delete"}], [A]),
        ("containers", [A], [{"name": "a", "$patch": "replace"}], [{"name": "a"}]),
        ("containers", [A], [B, {"$patch": "replace"}], [B]),
        ("ports", [{"containerPort": 1}], [{"containerPort": 1, "name": "a"}], [{"containerPort": 1, "name": "a"}]),
    ],
)
def test_lists_merge_by_key(field, base, patch, merged):
    assert merge({field: base}, {field: patch}) == {field: merged}


@pytest.mark.parametrize(
    ("field", "ours", "theirs"),
    [
        ("env", {"name": "A", "value": "1"}, {"name": "A", "valueFrom": {"fieldRef": {}}}),
        ("volumes", {"name": "a", "emptyDir": {}}, {"name": "a", "hostPath": {"path": "/a"}}),
        ("volumeMounts", {"mountPath": "/a", "name": "a", "readOnly": True}, {"mountPath": "/a", "name": "b"}),
    ],
)
def test_two_choices_are_never_mixed(field, ours, theirs):
    assert merge({field: [ours]}, {field: [theirs]}) == {field: [theirs]}


@pytest.mark.parametrize("item", [{}, {"image": "1"}, {"name": None}, {"name": ["a"]}, "a", None])
def test_an_item_without_its_key_is_refused(item):
    with pytest.raises(ValueError, match="every item of containers needs a name"):
        merge({"containers": [A]}, {"containers": [item]})


fields = st.dictionaries(st.sampled_from("xy"), st.integers() | st.dictionaries(st.sampled_from("xy"), st.integers()))
items = st.dictionaries(st.sampled_from("abc"), fields).map(lambda by: [{"name": n, **f} for n, f in by.items()])
pods = st.fixed_dictionaries({}, optional={"containers": items, "env": items, "labels": fields})


@given(pods, pods)
def test_merging_twice_is_merging_once_and_changes_no_input(base, patch):
    before = copy.deepcopy((base, patch))
    merged = merge(base, patch)
    assert merge(merged, patch) == merged
    assert (base, patch) == before


directives = st.sampled_from([{}, {"$patch": "delete"}, {"$patch": "replace"}])
changes = st.builds(dict.__or__, st.dictionaries(st.sampled_from("xy"), st.none() | st.integers(0, 1)), directives)
changed_items = st.builds(
    lambda by, start: start + [{"name": name, **change} for name, change in by.items()],
    st.dictionaries(st.sampled_from("abc"), changes),
    st.sampled_from([[], [{"$patch": "replace"}]]),
)
patches = st.fixed_dictionaries(
    {}, optional={"containers": st.none() | changed_items, "env": changed_items, "labels": st.none() | changes}
)


@given(pods, patches, patches)
def test_a_composed_patch_does_what_its_two_parts_do_in_turn(base, lower, upper):
    def by_name(pod):
        return {key: sorted(value, key=lambda item: item["name"]) if key != "labels" else value for key, value in pod}

    assert by_name(merge(base, compose(lower, upper)).items()) == by_name(merge(merge(base, lower), upper).items())
