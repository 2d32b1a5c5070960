"""From the admin's values to the operator's settings."""

import shutil
from pathlib import Path

import pytest

from tests.chart.objects import CHART, MONITORED, named, operator, pod_of, settings_of
from trainyard.api.pod_fields import amount
from trainyard.settings import Settings

DIGEST = "sha256:" + "ab" * 32


@pytest.mark.parametrize(
    ("value", "word"),
    [
        ("imgae.tag=a", "imgae"),
        ("image.tga=a", "tga"),
        ("crds.enable=false", "enable"),
        ("jobs.rankRequest.cpu=1", "rankRequest"),
        ("jobs.rankRequests.memory=4GB", "memory"),
        ("jobs.rankRequests.cpu=1.2.3", "cpu"),
        ("jobs.rayHeadRequests.cpu=-1", "cpu"),
        ("jobs.silenceSeconds=5", "silenceSeconds"),
        ("jobs.silenceSeconds=null", "silenceSeconds"),
        ("image.repository=null", "repository"),
        ("image.pullPolicy=null", "pullPolicy"),
        ("image.pullPolicy=always", "pullPolicy"),
        ("s3.endpoint=minio:9000", "endpoint"),
        ("s3.endpoint=http://me:hush@minio", "endpoint"),
        ("image.digest=abc", "digest"),
        ("imageRegistry=https://example.com", "imageRegistry"),
        ("watchNamespaces={Team}", "watchNamespaces"),
        ("watchNamespaces={a,a}", "watchNamespaces"),
        ("imagePullSecrets={registry}", "imagePullSecrets"),
        ("jobs.podTemplate.nodeSelector.a=b", "nodeSelector"),
        ("logging.level=verbose", "level"),
        ("channel.certificateSeconds=9", "certificateSeconds"),
        ("monitoring.serviceMonitor.enable=true", "enable"),
    ],
)
def test_a_typo_is_refused_by_name(helm_template, value, word):
    result = helm_template(value)
    assert result.returncode != 0
    assert "schema" in result.stderr
    assert word in result.stderr


def test_the_operator_takes_the_least_values_that_the_schema_does(render):
    settings = settings_of(render("jobs.silenceSeconds=6", "channel.certificateSeconds=10"))
    assert (settings.silence_seconds, settings.certificate_seconds) == (6, 10)


def test_an_older_kubernetes_is_refused(helm_template):
    assert "requires kubeVersion" in helm_template(kubernetes="1.29.9").stderr


@pytest.mark.parametrize(("release", "name"), [("trainyard", "trainyard"), ("other", "other-trainyard")])
def test_agents_are_sent_to_the_charts_service_and_image(render, release, name):
    objects = render(release=release)
    settings, service = settings_of(objects), named(objects, "Service", name)
    assert settings.channel_host == f"{name}.operators.svc"
    assert settings.channel_port in [port["port"] for port in service["spec"]["ports"]]
    assert {settings.channel_port, settings.health_port} <= {p["containerPort"] for p in operator(objects)["ports"]}
    assert settings.agent_image == operator(objects)["image"]


def test_by_default_jobs_use_aws_and_do_not_run_as_root(render):
    settings = settings_of(render())
    assert (settings.s3_endpoint, settings.s3_region) == (None, None)
    assert settings.pod_security_context["runAsNonRoot"] is True
    assert settings.pod_security_context["runAsUser"] > 0


def test_values_reach_the_settings(render):
    values = ["trainerImage.repository=registry.example:5000/cpu", "trainerImage.tag=v2", "s3.region=no"]
    values += ["s3.endpoint=http://minio:9000", "jobs.rankRequests.cpu=2", "jobs.podSecurityContext.runAsUser=null"]
    settings = settings_of(render(*values))
    assert settings.trainer_image == "registry.example:5000/cpu:v2"
    assert (settings.s3_endpoint, settings.s3_region) == ("http://minio:9000", "no")
    assert amount(settings.rank_requests["cpu"]) == 2
    assert "runAsUser" not in settings.pod_security_context


def test_defaults_for_jobs_can_be_turned_off(render):
    settings = settings_of(render("jobs.rankRequests=null", "jobs.podSecurityContext=null"))
    assert (settings.rank_requests, settings.pod_security_context) == ({}, {})


def test_the_charts_defaults_are_the_operators(render):
    bare = Settings(agent_image="a", trainer_image="b", cuda_trainer_image="c")
    differing = {name for name, value in settings_of(render()) if value != getattr(bare, name)}
    images = {"agent_image", "trainer_image", "cuda_trainer_image"}
    assert differing == images | {"namespace", "rank_requests", "ray_head_requests", "pod_security_context"}


def test_the_admins_choices_reach_the_settings(render):
    values = ["watchNamespaces={a,b}", "logging.format=text,logging.level=debug", "channel.certificateSeconds=31536000"]
    values += ["gang.volcanoScheduler=v,gang.coschedulingScheduler=c", "jobs.networkPolicy.enabled=true"]
    settings = settings_of(render(*values, "jobs.networkPolicy.extraIngress[0].ports[0].port=6006"))
    assert settings.watch_namespaces == ["a", "b"]
    assert (settings.log_format, settings.log_level, settings.certificate_seconds) == ("text", "debug", 31536000)
    assert (settings.volcano_scheduler, settings.coscheduling_scheduler) == ("v", "c")
    assert (settings.network_policy, settings.extra_ingress) == (True, [{"ports": [{"port": 6006}]}])


def test_pull_secrets_for_jobs_join_their_template(render):
    values = ["jobs.podTemplate.spec.imagePullSecrets[0].name=a", "jobs.podTemplate.spec.runtimeClassName=nvidia"]
    objects = render(*values, "jobs.imagePullSecrets[0].name=b", "imagePullSecrets[0].name=c")
    spec = {"imagePullSecrets": [{"name": "a"}, {"name": "b"}], "runtimeClassName": "nvidia"}
    assert settings_of(objects).pod_template == {"spec": spec}
    assert pod_of(objects)["spec"]["imagePullSecrets"] == [{"name": "c"}]


def test_a_variable_in_the_template_is_not_expanded_in_the_operators_pod(render):
    objects = render("jobs.podTemplate.metadata.annotations.at=$(KUBERNETES_SERVICE_HOST)")
    assert '"$$(KUBERNETES_SERVICE_HOST)"' in operator(objects)["env"][0]["value"]


def test_one_registry_serves_all_images_and_a_digest_pins_one(render):
    values = [f"image.digest={DIGEST}", f"trainerImage.digest={DIGEST}", "trainerImage.tag=2-cpu"]
    objects = render("imageRegistry=example.com:5000/you/", "cudaTrainerImage.tag=v3", *values)
    settings, start = settings_of(objects), "example.com:5000/you/trainyard"
    assert operator(objects)["image"] == settings.agent_image == f"{start}-operator@{DIGEST}"
    assert settings.trainer_image == f"{start}-trainer:2-cpu@{DIGEST}"
    assert settings.cuda_trainer_image == f"{start}-trainer-cuda:v3"


def test_the_operator_can_be_placed(render):
    values = ["nodeSelector.pool=system", "priorityClassName=high", "tolerations[0].key=system"]
    values += ["affinity.podAffinity.a=b", "topologySpreadConstraints[0].topologyKey=zone", "podAnnotations.a=b"]
    objects = render(*values, "extraEnv[0].name=A,extraEnv[0].value=b", "replicas=0")
    spec, deployment = pod_of(objects)["spec"], objects["Deployment"][0]["spec"]
    assert (spec["nodeSelector"], spec["priorityClassName"]) == ({"pool": "system"}, "high")
    assert spec["affinity"] == {"podAffinity": {"a": "b"}}
    assert spec["tolerations"] == [{"key": "system"}, *pod_of(render())["spec"]["tolerations"]]
    assert spec["topologySpreadConstraints"] == [{"topologyKey": "zone", "labelSelector": deployment["selector"]}]
    assert pod_of(objects)["metadata"]["annotations"] == {"a": "b"}
    assert operator(objects)["env"][-1] == {"name": "A", "value": "b"}
    assert deployment["replicas"] == 0


def test_an_upgrade_may_reuse_the_first_charts_values(render, tmp_path):
    """--reuse-values puts the old chart's defaults in the place of the new one's."""
    chart = shutil.copytree(CHART, tmp_path / "chart")
    shutil.copy(Path(__file__).parent / "data" / "first-values.yaml", chart / "values.yaml")
    assert render(chart=chart, hooks=True) == render(hooks=True)
    newer = (*MONITORED, "jobs.networkPolicy.enabled=true", "logging.level=debug")
    assert render(*newer, chart=chart) == render(*newer)


@pytest.mark.parametrize(
    ("values", "seconds"),
    [
        ([], 4),
        (["jobs.silenceSeconds=60"], 0),
        (["jobs.silenceSeconds=60", "jobs.probeSeconds=10"], 10),
        (["jobs.probeSeconds=0"], 0),
    ],
)
def test_probes_are_off_by_default_where_an_admin_has_chosen_the_silence(render, values, seconds):
    assert settings_of(render(*values)).probe_seconds == seconds
