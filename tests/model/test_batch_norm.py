import pytest
import torch

from skcl.model.batch_norm import BatchNorm


def step(layer, maps, gradient):
    maps = maps.detach().requires_grad_()
    (output := layer(maps)).backward(gradient)
    return output, maps.grad, layer.weight.grad, layer.running_mean, layer.running_var, layer.num_batches_tracked


@pytest.mark.parametrize(("dtype", "bound"), [(torch.float32, 2e-5), (torch.bfloat16, 5e-3)])
def test_against_float64_at_the_real_batch_size(dtype, bound):
    generator = torch.Generator().manual_seed(0)
    maps = (torch.randn(768, 32, 32, 4, generator=generator) + 0.7).movedim(-1, 1).to(dtype)
    gradient = (torch.randn(768, 32, 32, 4, generator=generator).movedim(-1, 1) + 0.1 * maps).to(dtype)
    exact = step(torch.nn.BatchNorm2d(4).double(), maps.double().contiguous(), gradient.double().contiguous())
    for found, expected in zip(step(BatchNorm(4), maps, gradient), exact, strict=True):
        assert (found.double() - expected).norm() <= bound * expected.double().norm()
