import logging
import signal

import numpy as np
import pytest
import torch

from doselab.models.estimators.gps.binning import Bins, as_float32
from doselab.models.estimators.gps.nn.network import Blocks, Network
from doselab.models.estimators.gps.nn.training import LevenbergMarquardtNets, SgdNets

NETWORK = Network((4, 2))


def bins(rows=300, noise=0.1, seed=0):
    random = np.random.default_rng(seed)
    x, shares = random.normal(size=(rows, 5)), random.uniform(1, 2, rows)
    y = np.tanh(x[:, 0] - x[:, 1]) + noise * random.normal(size=rows)
    return Bins(as_float32(x), as_float32(y), as_float32(shares / shares.sum()), 0.0)


def plain_net(hidden, weights):
    sizes, layers = (5, *hidden, 1), []
    for depth in range(len(sizes) - 1):
        layers += [torch.nn.Linear(sizes[depth], sizes[depth + 1]), torch.nn.Tanh()]
    net = torch.nn.Sequential(*layers[:-1])
    torch.nn.utils.vector_to_parameters(torch.tensor(as_float32(weights)), net.parameters())
    return net


def plain_loss(net, data):
    residuals = net(torch.tensor(data.features)).ravel() - torch.tensor(data.outcome)
    return torch.tensor(data.shares) @ residuals**2


@pytest.mark.parametrize("hidden", [(4, 2), (3,), (2, 3, 2)])
def test_the_closed_form_jacobian_agrees_with_autograd(hidden):
    network, data = Network(hidden), bins(40)
    weights = network.he_weights(0) + 0.1
    net = plain_net(hidden, weights)
    outputs = net(torch.tensor(data.features)).ravel()
    slopes = [torch.autograd.grad(output, net.parameters(), retain_graph=True) for output in outputs]
    jacobian = [np.concatenate([part.ravel().numpy() for part in row]) for row in slopes]
    table = np.column_stack([jacobian, outputs.detach().numpy() - data.outcome])
    moments = network.moments(torch.tensor(as_float32(weights))[None], Blocks.of([data]))[0]
    np.testing.assert_allclose(moments.numpy(), table.T * data.shares @ table, atol=1e-5)


def test_gradient_descent_is_that_of_torch():
    data, start = bins(), NETWORK.he_weights(1)
    net = plain_net((4, 2), start)
    optimiser = torch.optim.SGD(net.parameters(), lr=0.05)
    for _ in range(30):
        optimiser.zero_grad()
        plain_loss(net, data).backward()
        optimiser.step()
    nets = SgdNets(NETWORK, [NETWORK.he_weights(0), start], None, 0.05).run([bins(90), data], 30)
    expected = torch.nn.utils.parameters_to_vector(net.parameters()).detach().numpy()
    np.testing.assert_allclose(nets.fitted[1], expected, atol=1e-5)


def test_levenberg_marquardt_stops_where_the_gradient_vanishes():
    data = bins()
    nets = LevenbergMarquardtNets(NETWORK, [NETWORK.he_weights(0)], None, 0.01).run([data], 500)
    net = plain_net((4, 2), nets.fitted[0])
    (plain_loss(net, data).log() + 0.01 * sum(part.square().sum() for part in net.parameters())).backward()
    assert max(part.grad.abs().max() for part in net.parameters()) < 5e-3
    assert plain_loss(net, data) < 0.012
    assert nets.steps_taken[0] < 500


def test_a_hopeless_restart_is_pruned_early():
    saturated = np.full(37, 30.0)
    nets = LevenbergMarquardtNets(NETWORK, [NETWORK.he_weights(0), saturated], bins(seed=1), 0.0)
    good, bad = nets.run([bins()] * 2, 40).losses()
    assert good < 0.05
    assert bad is None
    assert nets.steps_taken[1] == 5


def test_a_restart_that_diverges_has_no_loss():
    assert SgdNets(NETWORK, [NETWORK.he_weights(0)], bins(), 1e6).run([bins()], 20).losses() == [None]


def test_training_is_silent_leaves_no_trace_and_ignores_the_thread_count(
    tmp_path, monkeypatch, capfd, caplog, recwarn
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_NTASKS", "4")
    before, results = torch.get_num_threads(), []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            with caplog.at_level(logging.INFO):
                nets = LevenbergMarquardtNets(NETWORK, [NETWORK.he_weights(0)], None, 0.01).run(
                    [bins(3000)], 10
                )
            results.append(nets.fitted)
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    np.testing.assert_array_equal(*results)
    assert capfd.readouterr() == ("", "")
    assert not (caplog.records or recwarn.list or list(tmp_path.iterdir()))


def test_ctrl_c_stays_a_keyboard_interrupt_and_works_again():
    class Interrupted(SgdNets):
        def training_step(self, data, step):
            raise KeyboardInterrupt

    handler = signal.getsignal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        Interrupted(NETWORK, [NETWORK.he_weights(0)], None, 0.1).run([bins()], 5)
    assert signal.getsignal(signal.SIGINT) is handler


def test_sigterm_reaches_the_programs_own_handler():
    class Terminated(KeyboardInterrupt):
        pass

    class Signalled(SgdNets):
        def training_step(self, data, step):
            signal.raise_signal(signal.SIGTERM)

    def stop(*_):
        raise Terminated

    previous = signal.signal(signal.SIGTERM, stop)
    try:
        with pytest.raises(Terminated):
            Signalled(NETWORK, [NETWORK.he_weights(0)], None, 0.1).run([bins()], 5)
        assert signal.getsignal(signal.SIGTERM) is stop
    finally:
        signal.signal(signal.SIGTERM, previous)
