"""The compose services' own commands as local processes, on loopback ports and in a scratch folder."""

import os
import re
import shutil
import sys
from pathlib import Path

import httpx
import yaml
from prometheus_client.parser import text_string_to_metric_families

from tests.deploy.files import DEPLOY, SECRETS, Dockerfile, run
from tests.support.gateway import Gateway
from tests.support.processes import Server, free_port
from tests.support.triton import Triton


class Service:
    """What a container would run, with each of its mounts moved under `root`."""

    def __init__(self, described, root):
        self._described, self._root = described, root
        image = Dockerfile(described["build"]["dockerfile"]) if "build" in described else None
        self.command = [self._moved(word) for word in described.get("command") or image.command]
        env = (image.env if image else {}) | described.get("environment", {})
        self.env = {name: self._moved(value) for name, value in env.items() if name.startswith("BARCAST_")}
        if self.command[0] == "barcast":
            self.command[0] = str(Path(sys.executable).with_name("barcast"))

    def _moved(self, text):
        mounts = "|".join(mount["target"] for mount in self._described["volumes"])
        return re.sub(f"(^|=)({mounts})", lambda found: f"{found[1]}{self._root}{found[2]}", text)

    def run(self, *options):
        run(*self.command, *options, env=os.environ | self.env)

    def health_check(self, port):
        _, program, *words = self._described["healthcheck"]["test"]
        words = [re.sub(r"127\.0\.0\.1:\d+", f"127.0.0.1:{port}", word) for word in words]
        return [sys.executable if program == "python" else program, *words]


class LocalTriton(Triton):
    def __init__(self, service, repository, scratch):
        self.http_port, self.metrics_port = free_port(), free_port()
        options = [
            f"--{option}"
            for name, port in (("http", self.http_port), ("metrics", self.metrics_port))
            for option in (f"allow-{name}=true", f"{name}-address=127.0.0.1", f"{name}-port={port}")
        ]
        super().__init__(repository, scratch, *service.command[1:], *options)

    def windows(self):
        """How many it has run."""
        text = httpx.get(f"http://127.0.0.1:{self.metrics_port}/metrics", trust_env=False).text
        families = text_string_to_metric_families(text)
        return sum(s.value for f in families if f.name == "nv_inference_count" for s in f.samples)


class LocalGateway(Gateway):
    def __init__(self, service, tritons, data_dir):
        *program, verb = service.command
        assert verb == "serve"
        local = {
            "BARCAST_HOST": "127.0.0.1",
            "BARCAST_TRITON": ",".join(triton.address for triton in tritons),
            "BARCAST_DATA_DIR": str(data_dir),
        }
        assert local.keys() <= service.env.keys()
        super().__init__(program=program, env=service.env | local)
        self.http.headers["X-API-Key"] = SECRETS["BARCAST_API_KEY"]


class LocalPrometheus(Server):
    """The shipped configuration and rules, with local targets and short intervals."""

    def __init__(self, program, service, root, ports):
        folder = shutil.copytree(DEPLOY / "prometheus", root / "etc" / "prometheus")
        config = yaml.safe_load((folder / "prometheus.yml").read_text())
        config["global"] = {"scrape_interval": "1s", "evaluation_interval": "1s"}
        for job in config["scrape_configs"]:
            (static,) = job["static_configs"]
            static["targets"] = [f"127.0.0.1:{port}" for name in static["targets"] for port in ports[name]]
        (folder / "prometheus.yml").write_text(yaml.safe_dump(config))
        self.port = free_port()
        self._http = httpx.Client(base_url=f"http://127.0.0.1:{self.port}", timeout=60, trust_env=False)
        super().__init__(
            [program, *service.command, f"--web.listen-address=127.0.0.1:{self.port}"], os.environ
        )

    def is_up(self):
        try:
            return self._http.get("/-/ready").is_success
        except httpx.TransportError:
            return False

    def ask(self, query, route="query", **span):
        reply = self._http.post(f"/api/v1/{route}", data={"query": query, **span}).json()
        assert reply["status"] == "success", (query, reply)
        return reply["data"]["result"]
