"""Takes the kernel through each of its paths, on tensors that end where their memory does."""

import torch

import ulpcheck as uc
from ulpcheck._engine import device, reporting

answered = []
on_gpu = device.tally_of
device.tally_of = lambda job: answered.append(on_gpu(job)) or answered[-1]
reporting.observers.append(lambda report: None)


def agree(actual, expected, rule, **options):
    def moved(x):
        if isinstance(x, uc.Rule):
            return x._map_bounds(lambda bounds: torch.tensor(bounds.in_memory().values()).cuda())
        return x.cuda() if torch.is_tensor(x) else x

    on_host = uc.compare(actual, expected, rule, **options)
    options = {name: moved(value) for name, value in options.items()}
    report = uc.compare(moved(actual), moved(expected), moved(rule), **options)
    assert answered.pop() is not None
    assert report.to_dict() == on_host.to_dict()


torch.manual_seed(0)
reference = torch.randn(301, 515)
noisy = reference * (1 + 1e-2 * torch.randn(reference.shape))
noisy[7, :9] = torch.nan
mask = torch.rand(515) < 0.5
agree(noisy, reference, uc.Close(2e-2, 1e-3), max_mismatches=9, cap=uc.Within(0.05))
reporting.observers.clear()
for dtype in torch.float32, torch.bfloat16, torch.float8_e4m3fn, torch.int64:
    agree(noisy.to(dtype), reference.to(dtype), uc.Ulp(1))
stepped = reference.half().view(torch.int16) + 1
agree(stepped.view(torch.float16).repeat(30, 1), reference.half().repeat(30, 1), uc.Ulp(2))
agree(noisy[0, :5], reference[0, :5], uc.Exact())
agree(noisy.half().T.contiguous().T, reference.double(), uc.Ulp(9) | uc.Within(1e-2), where=mask)
agree(noisy, reference, uc.Within(reference.abs() / 50), region=uc.Region((1, 3), (300, 512)))
tiled = noisy[:296, :512].bfloat16(), reference[:296, :512].bfloat16()
agree(tiled[0].T.contiguous().T, tiled[1], uc.Ulp(1))
agree(noisy, reference, uc.Close(2e-2, 1e-3), where=torch.rand(301, 1) < 0.5)
agree(noisy * 1e-9, 0.0, uc.Within(1), where=mask.numpy(), max_mismatches=9)
print("The reports equal the host's.")
