"""Puts arrays on devices, real and imitated, and makes pairs that lie on the limits of a rule."""

import numpy as np
import pytest

import oracle
import samples
from ulpcheck._base.formats import TYPES
from ulpcheck._inputs.torch_tensors import left_on_device

torch = pytest.importorskip("torch")
from torch.utils._python_dispatch import TorchDispatchMode  # noqa: E402

HAS_CUDA = torch.cuda.is_available()
needs_cuda = pytest.mark.skipif(not HAS_CUDA, reason="there is no CUDA GPU")


def as_torch(array, device="cpu"):
    array = np.array(array, order="C")
    codes = torch.from_numpy(
        array.view(f"i{array.itemsize}" if array.dtype.kind != "c" else array.dtype)
    )
    if device == "lazy":
        samples.start_lazy_device()
    return codes.view(getattr(torch, array.dtype.name)).to(device)


def held(tensor):
    """A CPU's tensor is taken for a device's, too."""
    return left_on_device(tensor, TYPES[str(tensor.dtype).removeprefix("torch.")])


def put(array, device):
    return held(as_torch(array, device))


class Traffic(TorchDispatchMode):
    """Counts what the host takes from a device. Each such copy waits for the device."""

    def __init__(self):
        super().__init__()
        self.waits = self.bytes = 0

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        result = operation(*arguments, **options or {})
        if any(torch.is_tensor(x) and not x.is_cpu for x in arguments):
            if torch.is_tensor(result) and result.is_cpu:
                self.waits, self.bytes = self.waits + 1, self.bytes + result.nbytes
            elif isinstance(result, int | float) and operation.__name__.startswith("_local"):
                self.waits += 1
        return result


class Imitation(TorchDispatchMode):
    """Changes the floats that enter and leave each operation that computes."""

    def __torch_dispatch__(self, operation, types, arguments=(), options=None):
        if operation.is_view or operation is torch.ops.aten.view.dtype:
            return operation(*arguments, **options or {})

        def change(x):
            return self.change(x) if torch.is_tensor(x) and x.is_floating_point() else x

        if operation._schema.is_mutable and "out" not in (options or {}):
            arguments[0].copy_(change(arguments[0]))
            result = operation(arguments[0], *map(change, arguments[1:]), **options or {})
            return result.copy_(change(result))
        return change(operation(*map(change, arguments), **options or {}))


class Flushing(Imitation):
    """Takes the subnormals of every format for zero, in conversions too."""

    def change(self, x):
        wide = x.double()
        return torch.where(wide.abs() < torch.finfo(x.dtype).tiny, wide * 0, wide).to(x.dtype)


class RefusingFloat64(Imitation):
    def change(self, x):
        if x.dtype == torch.float64:
            raise TypeError("this device has no float64")
        return x


class FakingFloat64(Imitation):
    def change(self, x):
        return x.float().double() if x.dtype == torch.float64 else x


def neighbours(values, steps=2):
    """The values, and those up to `steps` codes away from each."""
    if values.dtype == bool:
        return np.stack([values, ~values])
    codes = values.view(f"u{values.itemsize}")
    moves = np.arange(-steps, steps + 1).astype(codes.dtype)
    return (codes + moves[:, None]).view(values.dtype)


@np.errstate(all="ignore")
def hard_pairs(actual_type, expected_type, rule, dtype=None):
    """Special values against each other, and values on both sides of each limit of the rule."""
    rng = np.random.default_rng(0)
    special = samples.edges(actual_type), samples.edges(expected_type)
    actual, expected = samples.all_pairs(*special)
    x, y = samples.cast(actual, "float64"), samples.cast(expected, "float64")
    are_extreme = (~np.isfinite(x) | (x == 0)) & (~np.isfinite(y) | (y == 0))
    chosen = np.concatenate(
        [rng.permutation(x.size)[:600], rng.permutation(np.flatnonzero(are_extreme))[:200]]
    )

    sizes = np.exp2(np.append(rng.uniform(-10, 12, 25), rng.uniform(-150, -95, 10)))
    references = np.append(special[1], samples.cast(sizes * rng.choice([-1, 1], 35), expected_type))
    wide = samples.cast(references, "float64")
    format = oracle.FORMATS.get(dtype or actual_type)
    limits = [wide]
    for member in rule._members():
        for probe in wide * 0.5, wide * 2:
            allowed = [x.allowed for x in oracle.verdicts(member, probe, references, format)]
            limits.append(wide + np.copysign(allowed, probe - wide))
    near = neighbours(samples.cast(np.concatenate(limits), actual_type))
    return (
        np.append(actual[chosen], near),
        np.append(expected[chosen], np.resize(references, near.size)),
    )
