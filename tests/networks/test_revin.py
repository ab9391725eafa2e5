import torch

from barcast.networks.revin import RevIN


def trained_revin():
    torch.manual_seed(0)
    revin = RevIN(3).requires_grad_(False)
    revin.gain.uniform_(0.5, 2)
    revin.shift.normal_()
    return revin


def test_each_channel_gets_its_learned_mean_and_deviation():
    revin = trained_revin()
    normalised, _ = revin(5 + 3 * torch.randn(3, 64)[None])
    torch.testing.assert_close(normalised[0].mean(-1, keepdim=True), revin.shift)
    torch.testing.assert_close(normalised[0].std(-1, correction=0, keepdim=True), revin.gain)


def test_restoring_returns_the_input_even_of_a_constant_channel():
    revin, window = trained_revin(), 5 + 3 * torch.randn(4, 3, 64)
    window[:, 1] = 2
    torch.testing.assert_close(revin.restore(*revin(window)), window)


def test_scaling_and_shifting_a_channel_does_the_same_to_its_forecast():
    revin, window, layer = trained_revin(), torch.randn(4, 3, 64), torch.nn.Linear(64, 8)

    def forecast(values):
        normalised, statistics = revin(values)
        return revin.restore(layer(normalised).tanh(), statistics)

    scale, shift = torch.tensor([[1.0], [20], [1]]), torch.tensor([[0.0], [-7], [0]])
    expected = forecast(window) * scale + shift
    torch.testing.assert_close(forecast(window * scale + shift), expected, atol=1e-3, rtol=0)


def test_no_gradient_passes_through_the_statistics():
    _, statistics = RevIN(3)(torch.randn(4, 3, 64, requires_grad=True))
    assert not any(value.requires_grad for value in statistics)
