"""The dashboards against the model of their JSON in Grafana's own SDK. Grafana itself is not run."""

import enum
import itertools
import json
import typing

import pytest
from grafana_foundation_sdk.cog.encoder import JSONEncoder
from grafana_foundation_sdk.cog.plugins import register_default_plugins
from grafana_foundation_sdk.models import prometheus, units
from grafana_foundation_sdk.models.dashboard import Dashboard

from tests.deploy.files import dashboards

register_default_plugins()

each_dashboard = pytest.mark.parametrize("dashboard", dashboards(), ids=lambda found: found["uid"])


def leaves(value, path=()):
    if not isinstance(value, dict | list):
        return {(path, value)}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {leaf for key, item in items for leaf in leaves(item, (*path, key))}


class CheckingEncoder(JSONEncoder):
    """The SDK reads any text into a field of fixed choices."""

    def default(self, model):
        for name, hint in typing.get_type_hints(type(model)).items():
            for kind in (hint, *typing.get_args(hint)):
                if isinstance(kind, enum.EnumType) and isinstance(value := getattr(model, name), str | int):
                    kind(value)
        return super().default(model)


def unknown_to(model, fields):
    """The SDK drops the keys that it does not know."""
    return leaves(fields) - leaves(json.loads(json.dumps(model.from_json(fields), cls=CheckingEncoder)))


@each_dashboard
def test_grafana_knows_every_key_choice_and_unit(dashboard):
    assert not unknown_to(Dashboard, dashboard)
    for panel in (panel for panel in dashboard["panels"] if panel["type"] != "row"):
        assert panel["type"] in ("timeseries", "stat", "bargauge")
        assert panel["fieldConfig"]["defaults"]["unit"] in vars(units).values()
        assert not any(unknown_to(prometheus.Dataquery, target) for target in panel["targets"])


def test_that_check_sees_a_misspelt_key_or_choice():
    def with_options(**options):
        return unknown_to(Dashboard, {"panels": [{"type": "stat", "options": options}]})

    assert not with_options(textMode="name")
    assert with_options(textmode="name")
    with pytest.raises(ValueError, match="names"):
        with_options(textMode="names")


@each_dashboard
def test_panels_have_ids_and_places_of_their_own(dashboard):
    panels = dashboard["panels"]
    assert len({panel["id"] for panel in panels}) == len(panels)
    cells = [
        cell
        for box in (panel["gridPos"] for panel in panels)
        for cell in itertools.product(
            range(box["x"], box["x"] + box["w"]), range(box["y"], box["y"] + box["h"])
        )
    ]
    assert len(set(cells)) == len(cells)
    assert max(x for x, _ in cells) < 24
