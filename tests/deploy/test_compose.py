"""What can be checked with no Docker engine. test_stack.py runs the services' commands."""

import re
import shutil
import stat
import sys
import zipfile
from pathlib import Path

import pytest
import yaml

from tests.deploy.files import DEPLOY, ROOT, SECRETS, Dockerfile, compose_services, run


@pytest.fixture(scope="module")
def compose(program):
    return program("docker-compose")


@pytest.fixture(scope="module")
def services(compose):
    return compose_services(compose, "--profile=*")


@pytest.mark.parametrize(
    ("options", "triton"),
    [((), "triton"), (("--profile=gpu",), "triton"), (("--profile=cpu",), "triton-cpu")],
)
def test_each_profile_has_one_triton_under_the_name_that_the_gateway_calls(compose, options, triton):
    found = compose_services(compose, *options)
    assert found.keys() == {"export", triton, "gateway", "prometheus", "grafana"}
    names = [triton, *(found[triton]["networks"]["default"] or {}).get("aliases", [])]
    assert found["gateway"]["environment"]["BARCAST_TRITON"].partition(":")[0] in names
    assert found[triton]["depends_on"]["export"]["condition"] == "service_completed_successfully"
    assert ("nvidia" in str(found[triton].get("deploy"))) == (triton == "triton")


@pytest.mark.parametrize("name", SECRETS)
def test_no_secret_has_a_default(compose, name):
    with pytest.raises(AssertionError, match=f"{name} is missing"):
        compose_services(compose, variables=SECRETS | {name: ""})


def test_only_loopback_is_published_and_nothing_of_triton(services):
    published = {
        (name, port["host_ip"], port["target"])
        for name in services
        for port in services[name].get("ports", [])
    }
    ports = [("gateway", 8000), ("gateway", 50051), ("prometheus", 9090), ("grafana", 3000)]
    assert published == {(name, "127.0.0.1", port) for name, port in ports}


def test_images_are_pinned_ours_are_not_root_and_every_server_has_a_health_check(services):
    for name, service in services.items():
        if "build" in service:
            dockerfile = Dockerfile(service["build"]["dockerfile"])
            assert dockerfile.values("USER")[-1] == "1000:1000"
        (image,) = dockerfile.values("FROM") if "build" in service else [service["image"]]
        assert re.search(r":v?\d+\.\d+", image)
        assert ("healthcheck" in service) == (name != "export")


def test_every_path_that_a_service_names_exists(services):
    def on_host(service, path):
        (mount,) = [m for m in services[service]["volumes"] if path.startswith(m["target"])]
        return Path(mount["source"] + path.removeprefix(mount["target"]))

    for service in services.values():
        assert all(Path(m["source"]).is_dir() for m in service["volumes"] if m["type"] == "bind")
        if build := service.get("build"):
            assert (Path(build["context"]) / build["dockerfile"]).is_file()
    assert on_host("prometheus", services["prometheus"]["command"][0].partition("=")[2]).is_file()
    home = services["grafana"]["environment"]["GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH"]
    assert on_host("grafana", home).is_file()
    provider = yaml.safe_load((DEPLOY / "grafana/provisioning/dashboards/barcast.yml").read_text())
    assert any(on_host("grafana", provider["providers"][0]["options"]["path"]).glob("*.json"))


@pytest.mark.parametrize("image", ["gateway", "triton"])
def test_what_a_dockerfile_copies_is_in_its_context_and_builds_the_wheel(image, tmp_path):
    context = (ROOT / ".dockerignore").read_text().splitlines()
    for step in Dockerfile(f"deploy/docker/{image}.Dockerfile").values("COPY"):
        *sources, target = step.split()
        (folder := tmp_path / target.lstrip("/")).mkdir(parents=True, exist_ok=True)
        for source in sources:
            assert f"!{source}" in context
            if (ROOT / source).is_dir():
                shutil.copytree(ROOT / source, folder, dirs_exist_ok=True)
            else:
                shutil.copy(ROOT / source, folder)
    run(sys.executable, "-m", "hatchling", "build", "--target=wheel", cwd=tmp_path / "source")
    (wheel,) = tmp_path.glob("source/dist/*.whl")
    assert "barcast/starter_models/samformer/serving.json" in zipfile.ZipFile(wheel).namelist()


def test_make_up_writes_private_random_secrets_once(program, compose, tmp_path):
    def make(folder, *words):
        return run(program("make"), "-f", ROOT / "Makefile", "COMPOSE=echo", "up", *words, cwd=folder)

    (other := tmp_path / "other").mkdir()
    assert "--profile gpu up" in make(tmp_path)
    assert "--profile cpu up" in make(other, "PROFILE=cpu")
    written = (tmp_path / ".env").read_text()
    secrets = re.findall("=([0-9a-f]{48})\n", written + (other / ".env").read_text())
    assert len(set(secrets)) == 4
    assert stat.S_IMODE((tmp_path / ".env").stat().st_mode) == 0o600
    assert secrets[0] not in make(tmp_path, "--always-make")
    assert (tmp_path / ".env").read_text() == written
    found = compose_services(compose, "--env-file", tmp_path / ".env", variables={})
    assert found["gateway"]["environment"]["BARCAST_API_KEY"] == secrets[0]
    assert found["grafana"]["environment"]["GF_SECURITY_ADMIN_PASSWORD"] == secrets[1]
