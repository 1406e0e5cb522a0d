"""Imported modules compute what PyTorch computes, when XLA runs their HLO."""

import copy
import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn
from xla_runner import run_in_xla

import flopcast


def randn(*dims):
    return torch.randn(dims, generator=torch.Generator().manual_seed(sum(dims)))


def check(module, *inputs):
    program = flopcast.from_torch(module, inputs)
    assert program.not_modelled == ()
    with torch.no_grad():
        expected = torch.utils._pytree.tree_leaves(module(*inputs))
    results = run_in_xla(program, *inputs)
    assert len(results) == len(expected)
    for index, (got, wanted) in enumerate(zip(results, expected)):
        np.testing.assert_allclose(
            got, wanted.numpy(), rtol=2e-4, atol=2e-5, strict=True, err_msg=f"result {index}"
        )
    return program


class Learned(nn.Module):
    """Makes a function's arguments weights, so that a step gives their gradients."""

    def __init__(self, function, *tensors):
        super().__init__()
        self.function, self.tensors = function, nn.ParameterList(tensors)

    def forward(self):
        return self.function(*self.tensors)


def check_gradients(module, *inputs):
    def loss(outputs):
        parts = torch.utils._pytree.tree_leaves(outputs)
        return sum((part + 0.3).sin().sum() for part in parts)

    program = flopcast.from_torch(module, inputs, train=True, loss=loss, optimizer=None)
    assert program.not_modelled == ()
    results = run_in_xla(program, *inputs)
    total = loss(module.train()(*inputs))
    total.backward()
    expected = [total, *(weight.grad for weight in module.parameters()), *module.buffers()]
    assert len(results) == len(expected)
    for index, (got, wanted) in enumerate(zip(results, expected)):
        np.testing.assert_allclose(got, wanted.detach(), rtol=1e-3, atol=1e-3, err_msg=f"{index}")


def test_elementwise_operators_and_type_promotion():
    def function(x, n):
        activations = [F.gelu, F.silu, F.mish, F.hardswish, F.softplus, F.elu, F.relu6, F.glu]
        return [
            *(activation(x) for activation in activations),
            *(F.gelu(x, approximate="tanh"), x.atan(), x.trunc(), x.round(decimals=1), 2**x),
            *(x**3, x.abs() ** 0.3, x % 0.7, x // 0.4, 1 - x, x.add(n, alpha=2), x.clamp(-1, 0.5)),
            *(n % -3, n // 3, n / 2, n.div(4, rounding_mode="trunc"), n > 0.5, n >> 1, ~n, n & 5),
            *(x.where(n > 0, 0), x.masked_fill(n < 0, -1e9), (n > 0) + (x > 0), x.isinf()),
            *(x.lerp(n.float(), 0.3), x.tril(1), x.to(torch.int32), x.view(torch.int16)),
            torch.view_as_real(
                torch.view_as_complex(x.view(3, 3, 2)) * torch.polar(x[0, :3], x[1, 3:])
            ),
        ]

    check(function, randn(3, 6), torch.arange(-3, 3))


def test_reductions_and_ordering():
    def function(x):
        return [
            *(x.sum(), x.mean((0, 2), keepdim=True), x.prod(1), x.amax(-1), x.var(1), x.std()),
            *(x.max(), *x.min(1), x.argmax(), x.argmin(2, True), (x > 0).any(1), (x > 0).sum(0)),
            *(x.softmax(1), x.log_softmax(-1), x.logsumexp(0), x.norm(dim=1), x.cumsum(1)),
            *(*x.sort(1, descending=True), *x.topk(2), *x.topk(2, 0, largest=False)),
            *(x.histc(4, -1, 1), torch.bucketize(x, torch.tensor([-0.5, 0.0, 1.0]))),
        ]

    check(function, randn(3, 4, 5))


def test_transforms():
    def function(x):
        spectra = [
            torch.fft.rfft(x),
            torch.fft.fftn(x, dim=(0, 2)),
            torch.fft.ifft(x, norm="ortho"),
        ]
        triangle = x[0, :, :4] + 4 * torch.eye(4)
        return [
            *(torch.view_as_real(spectrum.resolve_conj()) for spectrum in spectra),
            torch.fft.irfft2(torch.fft.rfft2(x) * spectra[0].conj()),
            torch.linalg.solve_triangular(triangle, x, upper=False),
            *x.cummax(1),
        ]

    check(function, randn(3, 4, 6))


def test_views_and_indexing():
    def function(x, i):
        return [
            *(x.permute(2, 0, 1).reshape(5, -1), x[1:, ::2, -1], x[:, None].expand(-1, 2, -1, -1)),
            *(*x.split([1, 4], 2), *x.unbind(1), x.flip(0, 2), x.roll(2, 1), x.repeat(2, 1, 2, 1)),
            *(x.diagonal(1, 1, 2), x.unfold(2, 2, 2), x.as_strided((5, 4), (1, 5), 20)),
            *(
                torch.stack([x, x], 1),
                F.pad(x, (1, -1, 0, 2), value=3),
                F.pad(x, (2, 1), "reflect"),
            ),
            *(
                x[i - 3],
                x[:, i, i],
                x[i, :, i],
                x[:, [3, 0]],
                x.index_select(2, i),
                F.one_hot(i, 4),
            ),
            *(x.gather(1, i.expand(2, 2, 3)), x.scatter(0, i.view(3, 1, 1), 7.0)),
            *(x.index_add(0, i, x), x.scatter_add(2, i.expand(3, 4, 3), x)),
            x.masked_scatter(x > 0, x.flip(0)),
        ]

    check(function, randn(3, 4, 5), torch.tensor([2, 0, 1]))


def test_a_write_through_one_view_is_seen_by_the_others():
    def function(x):
        x = x.clone()
        row, column = x[1], x.t()[2]
        row.mul_(2)
        x[:, ::2] += 1
        x.view(-1)[3:6] = column[:3] * 2
        x.diagonal().zero_()
        x[x > 1.5] = -1
        x[torch.tensor([0, 2])] *= 3
        torch.add(x[0], 1, out=x[3])
        F.silu(x.chunk(2, 1)[1], inplace=True)
        kept = torch.zeros(2, 4)
        kept[1] = column
        return x, row, column, kept.t_().unsqueeze_(0)

    check(function, randn(4, 4))


def test_gradients_of_convolutions():
    def function(x, plain, grouped, depthwise, bias):
        return [
            F.conv2d(x, plain, bias, stride=2, padding=1),
            F.conv2d(x, grouped, stride=(1, 3), padding=(2, 0), dilation=(2, 1), groups=2),
            F.conv2d(x, depthwise, stride=2, groups=4),
            F.conv_transpose2d(x, depthwise, stride=2, padding=1, output_padding=1, groups=2),
            F.conv1d(x[:, :, 0], plain[:, :, 0], padding=1),
            F.conv3d(x[:, None], grouped[:, None], stride=(2, 1, 1)),
        ]

    shapes = [(2, 4, 8, 9), (6, 4, 3, 3), (6, 2, 3, 2), (4, 1, 3, 3), (6,)]
    check_gradients(Learned(function, *(randn(*dims) / 2 for dims in shapes)))


def test_gradients_of_pooling_and_resizing():
    def function(x):
        return [
            F.max_pool2d(x, 3, 2, 1),
            F.max_pool2d(x, 2, ceil_mode=True),
            F.avg_pool2d(x, 3, 2, 1, ceil_mode=True),
            F.avg_pool2d(x, 3, 1, 1, count_include_pad=False),
            F.adaptive_avg_pool2d(x, 1),
            F.adaptive_avg_pool2d(x, (4, 3)),
            F.interpolate(x, scale_factor=2),
            F.interpolate(x, (11, 5), mode="bilinear"),
            F.pixel_shuffle(x, 2),
        ]

    check_gradients(Learned(function, randn(2, 4, 8, 9)))


def test_gradients_of_attention():
    def function(q, k, v, bias):
        attend = F.scaled_dot_product_attention
        return [
            attend(q, k, v, is_causal=True, enable_gqa=True),
            attend(q[:, :2], k, v, bias, scale=0.2),
            attend(q[0, :2], k[0], v[0], torch.ones(5, 5, dtype=torch.bool).triu()),
        ]

    check_gradients(
        Learned(function, randn(2, 4, 5, 8), randn(2, 2, 5, 8), randn(2, 2, 5, 6), randn(5, 5))
    )


def test_gradients_of_embeddings_and_losses():
    def function(table):
        index, offsets = torch.tensor([1, 4, 4, 0, 2]), torch.tensor([0, 2, 2])
        bags = [F.embedding_bag(index, table, offsets, mode=m) for m in ("sum", "mean", "max")]
        bags += [F.embedding_bag(index[1:].view(2, 2), table, mode=m) for m in ("sum", "mean")]
        return [*bags, F.embedding(index, table, 0), F.cross_entropy(table[:5], index)]

    check_gradients(Learned(function, randn(6, 5)))


def test_gradients_and_running_statistics_of_norms():
    torch.manual_seed(0)
    norms = [nn.BatchNorm2d(4), nn.GELU(), nn.GroupNorm(2, 4), nn.LayerNorm(5), nn.RMSNorm(5)]
    check_gradients(nn.Sequential(nn.Linear(5, 5), *norms), randn(3, 4, 2, 5))


def test_standard_layers():
    torch.manual_seed(0)
    program = check(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True).eval(), randn(2, 5, 8))
    assert 'op_name="self_attn/scaled_dot_product_attention"' in program.text
    check(nn.LSTM(4, 6, bidirectional=True), randn(3, 2, 4))


@pytest.mark.parametrize(
    ("name", "build"),
    [("adamw", torch.optim.AdamW), ("sgd", lambda weights: torch.optim.SGD(weights, momentum=0.9))],
)
def test_a_step_updates_the_weights_as_the_optimizer_does(name, build):
    torch.manual_seed(0)
    module, x = nn.Linear(4, 3, bias=False), randn(5, 4)
    _, *state = run_in_xla(flopcast.from_torch(module, x, train=True, optimizer=name), x)
    module(x).square().mean().backward()
    build(module.parameters()).step()
    np.testing.assert_allclose(state[1], module.weight.detach(), atol=1e-6)


def test_names_lead_back_to_the_source_and_the_module_is_left_alone():
    module = nn.Sequential(nn.Conv2d(3, 4, 3), nn.BatchNorm2d(4), nn.Dropout()).eval()
    before = copy.deepcopy(module.state_dict())
    program = flopcast.from_torch(module, randn(2, 3, 8, 8), train=True)
    for name in ("0.weight", "0/convolution", "backward/0/convolution_backward", "2/dropout"):
        assert f'op_name="{name}"' in program.text
    assert "test_from_torch.py" in program.text
    assert not module[1].training and module[0].weight.grad is None
    torch.testing.assert_close(module.state_dict(), before)
    assert pickle.loads(pickle.dumps(program)) == program


def test_a_module_too_large_for_memory_imports_from_the_meta_device():
    with torch.device("meta"):
        program = flopcast.from_torch(nn.Linear(2**20, 2**20), torch.empty(8, 2**20), train=True)
    assert "f32[1048576,1048576] parameter" in program.text and not program.weights


def test_python_may_branch_on_constants_but_not_on_inputs():
    def on_constants(x):
        steps = torch.arange(4, device=x.device)
        return x * steps.tolist()[2] if (steps.diff() == 1).all() else x

    check(on_constants, randn(3))
    with pytest.raises(flopcast.UserError, match=r"torch\.cond"):
        flopcast.from_torch(lambda x: x if x.sum() > 0 else -x, randn(3))
    with pytest.raises(flopcast.UserError, match="fixed shapes"):
        flopcast.from_torch(lambda x: x[x > 0], randn(3))


def test_branches_and_loops_stay_in_the_program():
    def function(x):
        x = torch.cond(x.sum() > 0, torch.sin, torch.cos, (x,))
        return torch.while_loop(lambda y: y.abs().sum() < 50, lambda y: (y * 2,), (x,))

    for sign in (1, -1):
        program = check(function, sign * torch.ones(3))
    assert " conditional(" in program.text and " while(" in program.text


def test_an_exported_program_is_a_module_too():
    module, x = nn.Sequential(nn.Linear(4, 3), nn.ReLU()), randn(2, 4)
    program = flopcast.from_torch(torch.export.export(module, (x,)))
    np.testing.assert_allclose(run_in_xla(program, x)[0], module(x).detach(), atol=1e-6)


def test_an_unknown_operator_is_named():
    with pytest.warns(flopcast.ForecastWarning, match="linalg_matrix_exp"):
        program = flopcast.from_torch(torch.linalg.matrix_exp, randn(3, 3))
    assert program.not_modelled == ("aten.linalg_matrix_exp",)
