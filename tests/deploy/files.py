"""Read the deployment's files as their own tools do."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
SECRETS = {"BARCAST_API_KEY": "key-of-this-test", "GRAFANA_PASSWORD": "password-of-this-test"}


def run(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def compose_services(compose, *options, variables=SECRETS):
    """Neither the developer's .env nor their shell has a say."""
    command = (compose, "--env-file", os.devnull, *options, "config", "--format=json")
    return json.loads(run(*command, cwd=ROOT, env=variables))["services"]


class Dockerfile:
    def __init__(self, path):
        lines = (ROOT / path).read_text().replace("\\\n", " ").splitlines()
        self._steps = [line.split(maxsplit=1) for line in lines if line and not line.startswith("#")]
        self.command = json.loads(self.values("CMD")[-1])
        self.env = dict(pair.split("=", 1) for line in self.values("ENV") for pair in shlex.split(line))

    def values(self, instruction):
        return [value for name, value in self._steps if name == instruction]


def dashboards():
    return [json.loads(path.read_text()) for path in sorted(DEPLOY.glob("grafana/dashboards/*.json"))]


def queries(dashboard):
    """Each panel's title and query, with Grafana's variables as they stand when the dashboard opens."""
    values = {"__rate_interval": "1m", "__range": "1h"} | {
        variable["name"]: variable.get("allValue") or variable["current"]["value"]
        for variable in dashboard["templating"]["list"]
        if variable["type"] != "datasource"
    }
    return [
        (panel["title"], re.sub(r"\$(\w+)", lambda found: values[found[1]], target["expr"]))
        for panel in dashboard["panels"]
        for target in panel.get("targets", [])
    ]
