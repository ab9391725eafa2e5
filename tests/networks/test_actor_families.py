"""The three networks that have an encoder, an Actor and a Critic."""

import copy
import dataclasses

import pytest
import torch

from barcast.market.bars import HOUR
from barcast.networks import samformer, st_expert, ste_flownet
from barcast.networks.heads import ACTIONS, HORIZON
from barcast.networks.norms import RunningNorm
from barcast.networks.trader import ACCOUNT
from tests.support.weights import parameter_count, shaken

every_family = pytest.mark.parametrize("family", [st_expert, ste_flownet, samformer])


def windows(config, batch=8):
    times = HOUR * (torch.randint(400_000, 500_000, (batch, 1)) + torch.arange(config.window))
    return torch.randn(batch, config.window, config.features), times


@pytest.mark.parametrize(
    ("family", "counts"),
    [(st_expert, (4_588_546, 184_056, 157_137)), (ste_flownet, (8_690_725, 406_945, 340_584))],
)
def test_the_article_preset_has_the_articles_layers(family, counts):
    config = family.PRESETS["article"]
    model = family.Model(config)
    actor = parameter_count(family.actor(config, account=13)) + parameter_count(model.policy)
    assert (parameter_count(model.encoder), actor, parameter_count(model.critic)) == counts


def test_samformers_article_preset_has_the_articles_layers():
    config = samformer.PRESETS["article"]
    model = samformer.Model(config)
    encoder = parameter_count(model.encoder) - parameter_count(model.encoder.forecast)
    actor = parameter_count(samformer.Reader(config, 12, 2, 2 * ACTIONS)) + parameter_count(model.policy)
    assert (encoder, actor, parameter_count(model.critic)) == (179_894, 209_080, 272_355)


@every_family
@pytest.mark.parametrize("features", [9, 8])
def test_one_backward_pass_gives_every_parameter_a_finite_gradient(family, features):
    config = dataclasses.replace(family.PRESETS["compact"], features=features)
    model = shaken(family.Model(config))
    encoding = model.encoder(*windows(config))
    policy = model.actor(torch.randn(8, ACCOUNT), encoding.latent)
    value = model.critic(torch.rand(8, ACTIONS), encoding.latent)
    assert (encoding.forecast.shape, policy.shape) == ((8, HORIZON, features), (8, 2 * ACTIONS))
    sum(output.square().mean() for output in (encoding.forecast, policy, value)).backward()
    for part in (model.encoder, model.actor, model.critic):
        for name, parameter in part.named_parameters():
            assert parameter.grad.isfinite().all(), name
            assert parameter.grad.any(), name


@every_family
def test_the_forecast_is_in_the_units_of_the_input(family):
    config = family.PRESETS["compact"]
    encoder, (features, times) = family.Encoder(config), windows(config, 32)
    scale, shift = torch.logspace(-1, 2, 9), 10 * torch.arange(9.0)
    forecast = encoder(features * scale + shift * scale, times).forecast
    assert 0.1 < (forecast / scale - shift).abs().max() < 5


@every_family
def test_a_training_pass_changes_nothing_once_the_norms_stop_adapting(family):
    config = family.PRESETS["compact"]
    encoder = family.Encoder(config)
    for module in encoder.modules():
        if isinstance(module, RunningNorm):
            module.adapting = False
    before = copy.deepcopy(encoder.state_dict())
    encoder(*windows(config))
    assert all(torch.equal(value, before[name]) for name, value in encoder.state_dict().items())


@pytest.mark.parametrize("context", [1, 3])
def test_ste_flownet_remembers_within_a_window_and_nothing_between_calls(context):
    config = dataclasses.replace(ste_flownet.PRESETS["compact"], window=ste_flownet.FRAME + context - 1)
    encoder, (features, times) = ste_flownet.Encoder(config), windows(config)
    encoder(*windows(config, 32))
    latent = encoder.eval()(features, times).latent
    assert set(latent.unique().tolist()) == {-1, 0, 1}
    other_oldest_bar = torch.cat((-features[:, :1], features[:, 1:]), 1)
    assert not torch.equal(encoder(other_oldest_bar, times).latent, latent)
    assert torch.equal(encoder(features, times).latent, latent)
