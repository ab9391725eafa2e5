"""The manifests against Kubernetes' schemas and against each other. No cluster is involved."""

import shutil
import sys
from pathlib import Path

import pytest
import yaml

from tests.deploy.files import DEPLOY, Dockerfile, run


@pytest.fixture(scope="module", params=["", "cpu, own-models"], ids=["plain", "with components"])
def built(request, program, tmp_path_factory):
    """With the components added as the docs say."""
    folder = shutil.copytree(DEPLOY / "kubernetes", tmp_path_factory.mktemp("kubernetes") / "copy")
    top = folder / "kustomization.yaml"
    top.write_text(top.read_text().replace("components: []", f"components: [{request.param}]"))
    run(program("kustomize"), "build", folder, "--output", folder / "built.yaml")
    return folder / "built.yaml"


@pytest.fixture
def objects(built):
    return {(item["kind"], item["metadata"]["name"]): item for item in yaml.safe_load_all(built.read_text())}


def pod(objects, app):
    kind = {"gateway": "StatefulSet", "triton": "Deployment"}[app]
    return objects[kind, app]["spec"]["template"]


def test_every_object_passes_strict_validation(built, objects):
    report = run(Path(sys.executable).with_name("kubernetes-validate"), "--strict", built)
    assert report.count(" passed ") == len(objects)
    assert {o["metadata"].get("namespace") for (kind, _), o in objects.items() if kind != "Namespace"} == {
        "barcast"
    }


@pytest.mark.parametrize("app", ["gateway", "triton"])
def test_names_ports_and_selectors_lead_somewhere(objects, app):
    labels, spec = pod(objects, app)["metadata"]["labels"], pod(objects, app)["spec"]
    scaled = objects["HorizontalPodAutoscaler", app]["spec"]["scaleTargetRef"]
    workload = objects[scaled["kind"], scaled["name"]]["spec"]
    assert "replicas" not in workload
    assert objects["Service", app]["spec"]["selector"] == labels
    assert objects["PodDisruptionBudget", app]["spec"]["selector"]["matchLabels"] == labels
    assert objects["NetworkPolicy", app]["spec"]["podSelector"]["matchLabels"] == labels

    (container,) = spec["containers"]
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    (exposed,) = Dockerfile(f"deploy/docker/{app}.Dockerfile").values("EXPOSE")
    assert sorted(ports.values()) == [int(port) for port in exposed.split()]
    assert all(ports[port["targetPort"]] == port["port"] for port in objects["Service", app]["spec"]["ports"])
    assert all(
        container[f"{p}Probe"]["httpGet"]["port"] in ports for p in ("startup", "liveness", "readiness")
    )

    volumes = [*spec["volumes"], *(claim["metadata"] for claim in workload.get("volumeClaimTemplates", []))]
    mounts = [
        mount for each in (container, *spec.get("initContainers", [])) for mount in each["volumeMounts"]
    ]
    assert {mount["name"] for mount in mounts} == {volume["name"] for volume in volumes}


def test_gateways_see_every_triton_replica_and_may_call_it(objects):
    env = {
        item["name"]: item.get("value") for item in pod(objects, "gateway")["spec"]["containers"][0]["env"]
    }
    host, port = env["BARCAST_TRITON"].split(":")
    assert objects["Service", host]["spec"]["clusterIP"] == "None"

    def rule(direction, app):
        peer = {"podSelector": {"matchLabels": pod(objects, app)["metadata"]["labels"]}}
        return {direction: [peer], "ports": [{"port": int(port)}]}

    assert rule("to", "triton") in objects["NetworkPolicy", "gateway"]["spec"]["egress"]
    assert rule("from", "gateway") in objects["NetworkPolicy", "triton"]["spec"]["ingress"]
