import torch

from spillover_training.runtime.optimizer import AdamW


def test_steps_equal_pytorchs_even_where_a_weight_has_no_gradient():
    torch.manual_seed(0)
    ours = [torch.randn(shape, requires_grad=True) for shape in ((3, 4), (3,), (1,))]
    theirs = [weight.detach().clone().requires_grad_() for weight in ours]
    optimizer, reference = AdamW(ours, 0.1, 0.3), torch.optim.AdamW(theirs, 0.1, weight_decay=0.3)
    for step in range(6):
        rows = torch.randn(5, 4)
        for weight, bias, rare in (ours, theirs):
            scaled = rows * rare if step % 2 else rows
            torch.nn.functional.linear(scaled, weight, bias).square().mean().backward()
        optimizer.step()
        reference.step()
        reference.zero_grad()
    torch.testing.assert_close(ours, theirs)
