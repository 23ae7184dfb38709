"""Faults after public bug reports, written without sight of the diagnosis.

Each is planted in a small computation, and cites its report. The code, data and sizes are our
own, and limits that need huge tensors are scaled down. The labels are model-labelled.

Each case returns (actual, expected, rtol, atol), and passes with fault=False. KINDS holds the
kinds that count as a right first finding (None: silence is right). ALSO_TRUE holds kinds that
are true of the tensors but are not the cause.
"""

import ml_dtypes
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

_BF16 = ml_dtypes.bfloat16
_FP8 = ml_dtypes.float8_e4m3fn


def _normal(rng, *shape):
    return rng.standard_normal(shape, dtype=np.float32)


def _complex(rng, *shape):
    return rng.standard_normal(shape) + 1j * rng.standard_normal(shape)


def _through(x, dtype):
    return x.astype(dtype).astype(np.float32)


def _pixels(x, dtype=np.uint8):
    return np.clip(np.rint(x), 0, np.iinfo(dtype).max).astype(dtype)


def _picture(rng, height, width, channels):
    y, x = np.ogrid[:height, :width]
    image = rng.normal(0, 0.15, (height, width, channels))
    for channel in range(channels):
        for fy, fx in rng.normal(0, 0.12, (8, 2)):
            image[..., channel] += np.sin(fy * y + fx * x + rng.uniform(0, 2 * np.pi))
    return (image - image.min()) / np.ptp(image)


def _sound(rng, channels, samples):
    pitch = rng.uniform(0.02, 0.4, (6, channels, 1))
    phase = rng.uniform(0, 2 * np.pi, (6, channels, 1))
    tones = np.sin(pitch * np.arange(samples) + phase).sum(0)
    return 0.13 * tones + rng.normal(0, 0.01, (channels, samples))


def _sigmoid(x):
    return 1 / (1 + np.exp(-x))


def _softmax(x):
    weights = np.exp(x - x.max(-1, keepdims=True))
    return weights / weights.sum(-1, keepdims=True)


def _attend(q, k, v, allowed):
    scores = q @ k.swapaxes(-1, -2) / q.shape[-1] ** 0.5
    return _softmax(np.where(allowed, scores, -np.inf)) @ v


def _frequencies(width):
    return 10000.0 ** (-np.arange(0, width, 2) / width)


def _rotate(x, angles):
    low, high = np.split(x, 2, axis=-1)
    cos, sin = np.cos(angles), np.sin(angles)
    return np.concatenate([low * cos - high * sin, high * cos + low * sin], axis=-1)


def _standardize(x, axis, eps=1e-5, ddof=0):
    variance = x.var(axis, keepdims=True, ddof=ddof)
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(variance + eps)


def _sample(x, positions, axis):
    positions = np.clip(positions, 0, x.shape[axis] - 1)
    low = np.minimum(positions.astype(int), x.shape[axis] - 2)
    weight = (positions - low).reshape(-1, *[1] * (x.ndim - 1 - axis))
    return x.take(low, axis) * (1 - weight) + x.take(low + 1, axis) * weight


def _bilinear(image, y, x):
    y, x = np.clip(y, 0, image.shape[0] - 1.001), np.clip(x, 0, image.shape[1] - 1.001)
    row, column = y.astype(int), x.astype(int)
    down, right = (y - row)[..., None], (x - column)[..., None]
    top = image[row, column] * (1 - right) + image[row, column + 1] * right
    bottom = image[row + 1, column] * (1 - right) + image[row + 1, column + 1] * right
    return top * (1 - down) + bottom * down


def _fir(x, taps):
    return np.apply_along_axis(np.convolve, -1, x, taps)[..., : x.shape[-1]]


def _yuv_to_rgb(y, u, v):
    u, v = u - 128, v - 128
    return _pixels(np.stack([y + 1.402 * v, y - 0.344 * u - 0.714 * v, y + 1.772 * u], axis=-1))


def batched_gemm_ignores_output_strides(rng, fault=True):
    """A batched GEMM writes densely into an output that is really a permuted view.

    ROCm/aiter#5385
    """
    a, b = _through(_normal(rng, 6, 37, 64), _BF16), _through(_normal(rng, 6, 64, 80), _BF16)
    storage = np.zeros((37, 6, 80), _BF16)
    out = storage.transpose(1, 0, 2)
    target = storage.reshape(out.shape) if fault else out
    target[...] = a @ b
    return out.copy(), (a.astype(np.float64) @ b).astype(_BF16), 1.6e-2, 1e-3


def rms_norm_quant_ignores_row_stride(rng, fault=True):
    """A fused RMSNorm and FP8 kernel steps by the hidden size through a wider split tensor.

    vllm-project/vllm-xpu-kernels#397
    """
    fused, weight = _normal(rng, 45, 448), 1 + 0.1 * _normal(rng, 256)

    def kernel(x):
        blocks = (x / np.sqrt((x * x).mean(-1, keepdims=True) + 1e-6) * weight).reshape(45, 2, 128)
        scaled = 448 * blocks / np.abs(blocks).max(-1, keepdims=True)
        return scaled.reshape(45, 256).astype(_FP8)

    stride = 256 if fault else 448
    loaded = fused.ravel()[np.arange(45)[:, None] * stride + np.arange(256)]
    return kernel(loaded), kernel(fused[:, :256]), 0.125, 2e-3


def sliding_window_one_key_too_wide(rng, fault=True):
    """The window size is passed as the count of earlier keys, so one key too many is seen.

    zml/zml#763
    """
    q, k, v = _normal(rng, 3, 2, 3, 97, 32)
    lag = np.subtract.outer(np.arange(97), np.arange(97))
    left = 24 if fault else 23
    actual = _attend(q, k, v, (lag >= 0) & (lag <= left))
    expected = _attend(q, k, v, (lag >= 0) & (lag < 24))
    return actual.astype(np.float16), expected.astype(np.float16), 2e-3, 2e-3


def nvfp4_block_scales_underflow(rng, fault=True):
    """With no tensor-wide scale, the NVFP4 block scales of small weights become zero in FP8.

    dropbox/gemlite#39
    """
    blocks = 6e-4 * _normal(rng, 96, 20, 16)
    needed = np.abs(blocks).max(-1, keepdims=True) / 6

    def round_trip(outer):
        scale = _through(needed / outer, _FP8) * outer
        codes = _through(np.clip(blocks / np.maximum(scale, 1e-12), -6, 6), ml_dtypes.float4_e2m1fn)
        return (codes * scale).reshape(96, 320).astype(_BF16)

    outer = needed.max() / 448
    return round_trip(1.0 if fault else outer), round_trip(outer), 1e-2, 1e-6


def group_norm_reduces_over_groups(rng, fault=True):
    """GroupNorm also reduces over the group axis, so all groups share their statistics.

    brainpy/BrainPy#765
    """
    x = _normal(rng, 5, 41, 48) * rng.uniform(0.5, 2, 48).astype(np.float32) + _normal(rng, 48)
    grouped = x.reshape(5, 41, 6, 8)
    actual = _standardize(grouped, (1, 2, 3) if fault else (1, 3))
    expected = _standardize(grouped.astype(np.float64), (1, 3)).astype(np.float32)
    return actual.reshape(x.shape), expected.reshape(x.shape), 1e-4, 1e-5


def group_norm_with_unbiased_variance(rng, fault=True):
    """A hand-written GroupNorm divides the variance by n - 1 where the layer divides by n.

    pytorch/pytorch#22617
    """
    x = rng.random((19, 7, 45), dtype=np.float32)
    expected = _standardize(x.astype(np.float64), -1).astype(np.float32)
    return _standardize(x, -1, ddof=1 if fault else 0), expected, 1e-4, 1e-5


def layer_norm_epsilon_lost(rng, fault=True):
    """The epsilon of a LayerNorm arrives as zero, so constant rows divide zero by zero.

    VeriSilicon/TIM-VX#589
    """
    x = 2 * _normal(rng, 53, 96)
    x[rng.choice(53, 4, replace=False)] = 2
    with np.errstate(invalid="ignore"):
        actual = _standardize(x, -1, eps=0 if fault else 1e-5)
    return actual, _standardize(x.astype(np.float64), -1).astype(np.float32), 1e-4, 1e-5


def layer_norm_squares_the_variance(rng, fault=True):
    """LayerNorm raises the variance to the power 2 instead of 0.5.

    131250208/TPlinker-joint-extraction#37
    """
    x = _normal(rng, 4, 27, 192)
    centred = x - x.mean(-1, keepdims=True)
    spread = ((centred**2).mean(-1, keepdims=True) + 1e-12) ** (2 if fault else 0.5)
    return centred / spread, _standardize(x, -1, eps=1e-12), 1e-4, 1e-5


def lossy_decoder_stores_without_clamp(rng, fault=True):
    """A lossy decoder stores its samples as uint16 unclamped, so overshoots roll over.

    OHIF/image-JPEG2000#5
    """
    image = np.clip(1.5 * _picture(rng, 151, 203, 1)[..., 0] - 0.25, 0, 1) * 65535
    decoded = np.fft.irfft2(np.rint(np.fft.rfft2(image) / 4e4) * 4e4, image.shape)
    samples = np.rint(decoded).astype(np.int32)
    if not fault:
        samples = np.clip(samples, 0, 65535)
    return samples.astype(np.uint16), _pixels(decoded, np.uint16), 0, 0


def resampler_restarts_at_each_packet(rng, fault=True):
    """Each packet is resampled alone to a whole length, which restarts the phase at its edge.

    remotion-dev/remotion#10491
    """
    source = 32767 * _sound(rng, 2, 8820).T
    exact = np.arange(9600) * 44100 / 48000
    edges = np.r_[0, np.arange(264, 8820, 1024), 8820]
    pieced = np.interp(np.arange(9600), np.rint(edges * 48000 / 44100), edges)
    actual = _sample(source, pieced if fault else exact, 0)
    expected = _sample(source, exact, 0)
    return np.rint(actual).astype(np.int16), np.rint(expected).astype(np.int16), 0, 1


def sliding_window_only_skips_blocks(rng, fault=True):
    """Paged attention skips key blocks outside the window but does not mask inside a block.

    vllm-project/tpu-inference#1185
    """
    q, (k, v) = _normal(rng, 8, 21, 64), _normal(rng, 2, 8, 200, 64)
    query, key = np.arange(179, 200)[:, None], np.arange(200)
    first = query - 63
    start = first.min() // 32 * 32 if fault else first
    actual = _attend(q, k, v, (key >= start) & (key <= query)).swapaxes(0, 1)
    expected = _attend(q, k, v, (key >= first) & (key <= query)).swapaxes(0, 1)
    return actual.astype(_BF16), expected.astype(_BF16), 2e-2, 1e-2


def rotary_buffer_not_rebuilt_on_load(rng, fault=True):
    """The loader leaves the rotary frequency buffer as it was allocated, here full of zeros.

    macwiatrak/Bacformer#33
    """
    x, position = _normal(rng, 2, 59, 5, 48), np.arange(59)[:, None, None]
    buffer = np.zeros(24, np.float32)
    if not fault:
        buffer[:] = _frequencies(48)
    actual, expected = _rotate(x, position * buffer), _rotate(x, position * _frequencies(48))
    return actual.astype(np.float32), expected.astype(np.float32), 1e-4, 1e-4


def rotary_positions_count_left_padding(rng, fault=True):
    """Rotary positions count from the start of the row, left padding included.

    huggingface/transformers#22161
    """
    x = _normal(rng, 4, 6, 35, 32)
    real = np.arange(35) >= np.array([0, 9, 3, 14])[:, None]
    counted = np.maximum(real.cumsum(-1) - 1, 0)
    position = np.broadcast_to(np.arange(35), real.shape) if fault else counted
    actual = _rotate(x, position[:, None, :, None] * _frequencies(32))
    expected = _rotate(x, counted[:, None, :, None] * _frequencies(32))
    return actual.astype(np.float16), expected.astype(np.float16), 2e-3, 2e-3


def dilated_conv_wrong_row_gap(rng, fault=True):
    """The gap between the tap rows of a dilated kernel is computed from its extent.

    Tencent/ncnn#75
    """
    x, w = _normal(rng, 5, 41, 47), _normal(rng, 7, 5, 3, 3)
    windows = sliding_window_view(x, (9, 9), (1, 2))[..., ::4, ::4]
    expected = np.einsum("cyxij,ocij->oyx", windows, w)
    gap = 47 * 4 - (9 if fault else 12)
    taps = np.arange(9) * 4 + np.arange(9) // 3 * gap
    corners = np.arange(33)[:, None] * 47 + np.arange(39)
    patches = x.reshape(5, -1).take(corners[..., None] + taps, axis=1, mode="clip")
    return np.einsum("cyxt,oct->oyx", patches, w.reshape(7, 5, 9)), expected, 1e-4, 1e-4


def same_padding_ignores_dilation(rng, fault=True):
    """The leading "same" padding of a convolution is worked out from the undilated kernel.

    elixir-nx/nx#189
    """
    x, w = rng.standard_normal((3, 4, 211)), rng.standard_normal((6, 4, 5))

    def convolve(before):
        padded = np.pad(x, ((0, 0), (0, 0), (before, 12 - before)))
        return np.einsum("nctk,ock->not", sliding_window_view(padded, 13, -1)[..., ::3], w)

    return convolve(2 if fault else 6), convolve(6), 1e-9, 1e-9


def router_returns_biased_weights(rng, fault=True):
    """A top-k router returns the scores with the selection bias still added.

    MetaX-MACA/vLLM-metax#269
    """
    scores, bias = _softmax(_normal(rng, 333, 128)), 0.01 * _normal(rng, 128)
    chosen = np.argsort(-(scores + bias), axis=-1)[:, :8]
    actual = np.take_along_axis(scores + bias if fault else scores, chosen, -1)
    return actual, np.take_along_axis(scores, chosen, -1), 1e-4, 1e-6


def top1_weights_use_wrong_token_stride(rng, fault=True):
    """Top-1 router weights are mistaken for a 3-D node and read with the next axis's stride.

    Helldez/BigMoeOnEdge#113
    """
    tokens = 1031
    expected = _softmax(2 * _normal(rng, tokens, 16)).max(-1)
    arena = np.concatenate([expected, _normal(rng, tokens * tokens)])
    return arena[np.arange(tokens) * (tokens if fault else 1)], expected, 0, 0


def mel_filters_not_area_normalized(rng, fault=True):
    """Mel triangles have unit height where the reference gives them unit area.

    pytorch/audio#287
    """
    frames = sliding_window_view(_sound(rng, 1, 16000)[0], 512)[::160] * np.hanning(512)
    power = np.abs(np.fft.rfft(frames)).T ** 2
    corners = 700 * np.expm1(np.linspace(0, np.log1p(8000 / 700), 42))[:, None]
    low, middle, high, hertz = corners[:-2], corners[1:-1], corners[2:], np.linspace(0, 8000, 257)
    bank = np.minimum((hertz - low) / (middle - low), (high - hertz) / (high - middle)).clip(0)
    normalized = bank * 2 / (high - low)
    actual = (bank if fault else normalized) @ power
    return actual.astype(np.float32), (normalized @ power).astype(np.float32), 1e-4, 1e-8


def fresnel_branch_loses_sign(rng, fault=True):
    """The large-argument branch of a complex Fresnel integral drops the sign below -2.5.

    scipy/scipy#12309
    """
    z = np.sort(rng.uniform(-4.4, 4.4, 2001)).astype(np.complex128)
    nodes, weights = np.polynomial.legendre.leggauss(48)

    def integral(limit):
        t = limit[:, None] * (nodes + 1) / 2
        return np.sin(np.pi / 2 * t * t) @ weights * limit / 2

    sign = 1 if fault else np.sign(z.real)
    actual = np.where(np.abs(z) > 2.5, sign * integral(np.sqrt(z * z)), integral(z))
    return actual, integral(z), 1e-10, 1e-12


def split_k_skips_tail_rows_of_tile(rng, fault=True):
    """A split-K GEMM counts its store passes by floor division and misses each tile's last rows.

    ROCm/aiter#2567
    """
    a, b = _normal(rng, 130, 256), _normal(rng, 256, 112)
    total = a[:, :128] @ b[:128] + a[:, 128:] @ b[128:]
    passes = 48 // 32 if fault else -(-48 // 32)
    stored = np.arange(130) % 48 < 32 * passes
    out = rng.integers(0, 1 << 16, total.shape, dtype=np.uint16).view(_BF16)
    out[stored] = total[stored]
    return out, (a @ b).astype(_BF16), 2e-2, 1e-2


def split_k_workspaces_overlap(rng, fault=True):
    """Each split's workspace has M rows, so its padded last tile overwrites the next split.

    facebookexperimental/triton#3401
    """
    a, b = _normal(rng, 107, 192), _normal(rng, 192, 72)
    padded, region = np.pad(a, ((0, 21), (0, 0))), 107 if fault else 128
    workspace = np.zeros((3 * 128, 72), np.float32)
    for split in (2, 1, 0):
        depth = slice(64 * split, 64 * split + 64)
        workspace[split * region : split * region + 128] = padded[:, depth] @ b[depth]
    actual = workspace[: 3 * region].reshape(3, region, 72).sum(0)[:107]
    return actual.astype(np.float16), (a @ b).astype(np.float16), 2e-3, 1e-2


def ten_bit_triplets_mirrored(rng, fault=True):
    """The three 10-bit grey samples of each word are unpacked from the wrong end.

    PatrickPalmer/dpx#3
    """
    image = _pixels(1023 * _picture(rng, 77, 135, 1)[..., 0], np.uint16)
    shifts = np.array([2, 12, 22])
    words = (image.reshape(77, 45, 3) << shifts).sum(-1, keepdims=True)
    samples = words >> (shifts[::-1] if fault else shifts) & 1023
    return samples.reshape(77, 135).astype(np.uint16), image, 0, 0


def fusion_drops_intermediate_rounding(rng, fault=True):
    """A compiler keeps scaled keys in float32 where the eager code rounds them to bfloat16.

    pytorch/pytorch#132301
    """
    q, k = _through(_normal(rng, 2, 2, 4, 45, 16), _BF16)
    scaled = k * np.float32(0.36067376)
    rounded = _through(scaled, _BF16)
    actual = q @ (scaled if fault else rounded).swapaxes(-1, -2)
    expected = q.astype(np.float64) @ rounded.swapaxes(-1, -2)
    return actual, expected.astype(np.float32), 1e-4, 1e-4


def batch_norm_imported_in_training_mode(rng, fault=True):
    """An importer makes BatchNorm use the statistics of the batch, not the running ones.

    apache/tvm#18703
    """
    x = _normal(rng, 2, 11, 23, 29)
    gamma, beta, mean = _normal(rng, 3, 11, 1, 1)
    variance = rng.uniform(0.5, 2, (11, 1, 1)).astype(np.float32)
    inference = (x - mean) / np.sqrt(variance + 1e-5)
    normalized = _standardize(x, (0, 2, 3)) if fault else inference
    return normalized * gamma + beta, inference * gamma + beta, 1e-4, 1e-5


def bfloat16_product_mishandles_ties(rng, fault=True):
    """A bfloat16 product is narrowed by a conversion that does not break ties to even.

    tenstorrent/tt-metal#35077
    """
    a, b = _through(rng.uniform(-900, 900, (2, 3, 96, 160)), _BF16)
    bits = (a * b).view(np.uint32)
    half = 0x8000 if fault else 0x7FFF + (bits >> 16 & 1)
    return ((bits + half) >> 16).astype(np.uint16).view(_BF16), (a * b).astype(_BF16), 0, 0


def scan_keeps_the_byte_type(rng, fault=True):
    """A prefix sum of bytes accumulates in bytes where the reference promotes them.

    fjarri/reikna#31
    """
    x = rng.integers(0, 256, (211, 90), dtype=np.uint8)
    actual = np.add.accumulate(x, axis=0, dtype=np.uint8 if fault else np.uint64)
    return actual.astype(np.uint64), x.cumsum(0, dtype=np.uint64), 0, 0


def swiglu_backward_stores_to_first_row(rng, fault=True):
    """The output pointer of a SwiGLU backward never advances, so every row lands in row 0.

    ByteDance-Seed/Triton-distributed#185
    """
    gate, up, upstream = _normal(rng, 3, 67, 144)
    s = _sigmoid(gate)
    gradient = np.hstack([upstream * up * s * (1 + gate * (1 - s)), upstream * gate * s])
    out = np.zeros(gradient.shape, _BF16)
    for row in rng.permutation(67):
        out[0 if fault else row] = gradient[row]
    return out, gradient.astype(_BF16), 1.6e-2, 1e-3


def warp_runs_in_place(rng, fault=True):
    """An affine zoom uses one buffer as source and target and reads pixels it has replaced.

    opencv/opencv#25853
    """
    image = _pixels(255 * _picture(rng, 93, 125, 3))
    y, x = np.meshgrid(46 + np.arange(-46, 47) / 1.3, 62 + np.arange(-62, 63) / 1.3, indexing="ij")
    target = image.copy()
    source = target if fault else image
    for top in range(0, 93, 4):
        target[top : top + 4] = _pixels(_bilinear(source, y[top : top + 4], x[top : top + 4]))
    return target, _pixels(_bilinear(image, y, x)), 0, 1


def pcm_divided_by_unsigned_range(rng, fault=True):
    """Signed 16-bit samples are divided by 65535 instead of 32768.

    faiface/beep#177
    """
    pcm = np.rint(32767 * _sound(rng, 2, 22051).T).astype(np.int16)
    return pcm / (65535 if fault else 32768), np.ldexp(pcm.astype(np.float64), -15), 1e-7, 1e-9


def split_kv_lse_in_wrong_layout(rng, fault=True):
    """The split-KV combine step writes the log-sum-exp in a layout that the host does not expect.

    vllm-project/flash-attention#87
    """
    q, k = _normal(rng, 37, 8, 4, 16), _normal(rng, 37, 8, 16, 48)
    mass = np.exp(q @ k / 4)
    lse = np.logaddexp(np.log(mass[..., :24].sum(-1)), np.log(mass[..., 24:].sum(-1)))
    written = lse.transpose((1, 2, 0) if fault else (1, 0, 2)).ravel()
    actual = written.reshape(8, 37, 4).swapaxes(1, 2).reshape(32, 37)
    return actual, np.log(mass.sum(-1)).reshape(37, 32).T.copy(), 1e-4, 1e-4


def negative_floats_cast_to_zero_bytes(rng, fault=True):
    """A device cast from float to uint8 turns negative values to zero where the host wraps them.

    cupy/cupy#8893
    """
    ramp = np.floor(np.linspace(rng.uniform(-70, -30), rng.uniform(120, 170), 4099))
    converted = np.maximum(ramp, 0) if fault else ramp % 256
    return converted.astype(np.uint8), ramp.astype(np.int64).astype(np.uint8), 0, 0


def big_endian_dtype_only_relabels(rng, fault=True):
    """A conversion to a big-endian type changes the label and leaves the bytes as they were.

    cupy/cupy#9049
    """
    x = rng.integers(0, 50000, (13, 17, 19)).astype("<i4")
    converted = x.view(">i4") if fault else x.astype(">i4")
    return converted.astype(np.int32), x, 0, 0


def every_rank_loads_the_first_shard(rng, fault=True):
    """The tensor-parallel rank defaults to 0, so every rank loads the first shard of a weight.

    vllm-project/vllm-gguf-plugin#103
    """
    x, weight = _normal(rng, 29, 96), 0.1 * _normal(rng, 352, 96)
    shards = np.split(weight, 4)
    gathered = np.hstack([x @ shards[0 if fault else rank].T for rank in range(4)])
    return gathered.astype(np.float16), (x @ weight.T).astype(np.float16), 2e-3, 1e-3


def fused_qkv_chunked_as_one_block(rng, fault=True):
    """A fused QKV weight is cut into equal chunks for the ranks instead of section by section.

    vllm-project/vllm#42803
    """
    fused = (40 * _normal(rng, 384, 120)).astype(_FP8)
    sections = [part.reshape(4, -1, 120) for part in np.split(fused, [256, 320])]
    expected = np.concatenate(sections, axis=1)
    return np.stack(np.split(fused, 4)) if fault else expected.copy(), expected, 0, 0


def stale_slot_becomes_the_weight_scale(rng, fault=True):
    """One of three scale slots is loaded, and a stale value in another wins their maximum.

    vllm-project/vllm#39765
    """
    x, weight = _normal(rng, 3, 17, 128), 0.05 * _normal(rng, 128, 216)
    scale = np.abs(weight).max() / 448
    product = x @ _through(weight / scale, _FP8)
    slots = rng.uniform(0.001, 0.02, 3).astype(np.float32)
    slots[0] = scale
    used = (slots if fault else slots[:1]).max()
    return (product * used).astype(_BF16), (product * scale).astype(_BF16), 1.6e-2, 1e-3


def istft_uses_a_fixed_window_gain(rng, fault=True):
    """An inverse STFT scales by a constant instead of dividing by the summed squared window.

    librosa/librosa#235
    """
    signal, window = _sound(rng, 1, 12288)[0], np.hanning(257)[:-1]
    spectra = np.fft.rfft(sliding_window_view(np.pad(signal, 128), 256)[::128] * window)
    total, weight = np.zeros((2, 12544))
    for index, frame in enumerate(np.fft.irfft(spectra)):
        total[128 * index : 128 * index + 256] += frame * window
        weight[128 * index : 128 * index + 256] += window**2
    actual = total[128:-128] / (1.5 if fault else weight[128:-128])
    return actual.astype(np.float32), signal.astype(np.float32), 1e-4, 1e-5


def inverse_fft_halves_the_dc_bin(rng, fault=True):
    """The inverse of a one-sided spectrum halves the DC bin, which was never doubled.

    gwpy/gwpy#1727
    """
    series = _sound(rng, 1, 4096)[0] + rng.uniform(0.2, 0.6)
    spectrum = np.fft.rfft(series) / 4096
    spectrum[1:] *= 2
    spectrum[0 if fault else 1 :] /= 2
    return np.fft.irfft(spectrum * 4096), series, 1e-9, 1e-12


def gated_mlp_uses_silu_for_gelu(rng, fault=True):
    """A ported gated MLP has SiLU hard-coded where the model uses the tanh GELU.

    huggingface/candle#3745
    """
    x, down = _normal(rng, 1, 43, 80), _normal(rng, 224, 80) / 15
    gate, up = x @ (_normal(rng, 2, 1, 80, 224) / 9)
    gelu = gate * (1 + np.tanh(0.7978846 * (gate + 0.044715 * gate**3))) / 2
    activated = gate * _sigmoid(gate) if fault else gelu
    return activated * up @ down, gelu * up @ down, 1e-4, 1e-4


def average_pool_counts_padding(rng, fault=True):
    """Average pooling is mapped to the variant that counts the padding in its divisor.

    VeriSilicon/TIM-VX#423
    """
    x = rng.integers(0, 256, (1, 6, 27, 33)).astype(np.float32)
    padded = np.pad(x, ((0, 0), (0, 0), (2, 2), (2, 2)), constant_values=np.nan)
    windows = sliding_window_view(padded, (5, 5), (2, 3))
    count = 25 if fault else np.isfinite(windows).sum((-1, -2))
    actual = np.nansum(windows, (-1, -2)) / count
    return _pixels(actual), _pixels(np.nanmean(windows, (-1, -2))), 0, 1


def average_pool_counts_ceil_overhang(rng, fault=True):
    """In ceil mode the last window is divided by the full kernel though it overhangs the padding.

    microsoft/onnxruntime#29629
    """
    padded = np.pad(_normal(rng, 3, 14, 99), ((0, 0), (0, 0), (3, 3)))
    windows = [padded[..., start : start + 7] for start in range(0, 100, 3)]
    actual = [window.sum(-1) / (7 if fault else window.shape[-1]) for window in windows]
    return np.stack(actual, -1), np.stack([window.mean(-1) for window in windows], -1), 1e-5, 1e-6


def upsampling_aligns_corners(rng, fault=True):
    """Bilinear upsampling aligns the corner pixels where the reference aligns pixel centres.

    pytorch/pytorch#5511
    """
    x = _picture(rng, 31, 45, 3).transpose(2, 0, 1)[None]
    actual = expected = x
    for axis in (2, 3):
        size = x.shape[axis]
        centres = (np.arange(2 * size) + 0.5) / 2 - 0.5
        actual = _sample(actual, np.linspace(0, size - 1, 2 * size) if fault else centres, axis)
        expected = _sample(expected, centres, axis)
    return actual.astype(np.float32), expected.astype(np.float32), 1e-5, 1e-5


def resize_to_one_pixel_takes_the_corner(rng, fault=True):
    """A bilinear resize to one pixel sets its scale to zero and returns the top left input.

    pytorch/pytorch#30565
    """
    x = _normal(rng, 24, 130, 2, 2)
    position = np.array([0.5 * (0 if fault else 2) - 0.5])
    actual = _sample(_sample(x, position, 2), position, 3).astype(np.float32)
    return actual, x.mean((2, 3), keepdims=True), 1e-5, 1e-6


def truncating_division_emitted_as_floor(rng, fault=True):
    """A code generator emits floor division for an integer division that should truncate.

    tile-ai/tilelang#2973
    """
    a = rng.integers(-1000, 1000, 8191, dtype=np.int32)
    b = rng.integers(1, 17, 8191, dtype=np.int32)
    actual = a // b if fault else np.sign(a) * (np.abs(a) // b)
    return actual, np.trunc(a / b).astype(np.int32), 0, 0


def complex_matmul_gradient_not_conjugated(rng, fault=True):
    """The gradient of a complex product transposes the other operand without conjugating it.

    tensorflow/tensorflow#4859
    """
    upstream, other = _complex(rng, 57, 24), _complex(rng, 39, 24)
    operand = (other if fault else other.conj()).astype(np.complex64)
    actual = upstream.astype(np.complex64) @ operand.T
    return actual, (upstream @ other.conj().T).astype(np.complex64), 1e-4, 1e-4


def yuv420_skips_last_odd_row(rng, fault=True):
    """A YUV 4:2:0 converter works on pairs of rows and never writes the last of an odd height.

    descampsa/yuv2rgb#13
    """
    luma = np.rint(255 * _picture(rng, 69, 80, 1)[..., 0])
    chroma = np.rint(88 + 80 * _picture(rng, 35, 40, 2)).repeat(2, 0).repeat(2, 1)[:69]
    planes = np.stack([luma, chroma[..., 0], chroma[..., 1]])
    out = np.zeros((69, 80, 3), np.uint8)
    for top in range(0, 68 if fault else 69, 2):
        out[top : top + 2] = _yuv_to_rgb(*planes[:, top : top + 2])
    return out, _yuv_to_rgb(*planes), 0, 0


def converter_confuses_rgb_and_bgr(rng, fault=True):
    """Two APIs name pixel formats in opposite byte orders, so red and blue change places.

    raspberrypi/libpisp#75
    """
    y, u, v = _picture(rng, 120, 214, 3).transpose(2, 0, 1)
    rgb = _yuv_to_rgb(255 * y, 68 + 120 * u, 68 + 120 * v)
    return rgb[..., [2, 1, 0] if fault else [0, 1, 2]], rgb, 0, 1


def yuv_written_as_yvu(rng, fault=True):
    """A conversion from RGB to YUV writes its channels in the order Y, V, U.

    opencv/opencv#7481
    """
    rgb = _picture(rng, 63, 91, 3).astype(np.float32)
    y = rgb @ np.array([0.299, 0.587, 0.114], np.float32)
    u, v = 0.492 * (rgb[..., 2] - y) + 0.5, 0.877 * (rgb[..., 0] - y) + 0.5
    return np.dstack([y, v, u] if fault else [y, u, v]), np.dstack([y, u, v]), 1e-5, 1e-5


def integer_gather_goes_through_bfloat16(rng, fault=True):
    """An integer gather is lowered to an embedding kernel that casts its table to bfloat16.

    tenstorrent/tt-metal#44735
    """
    table, index = rng.integers(0, 6000, 900), rng.integers(0, 900, (15, 101))
    lowered = _through(table, _BF16).astype(np.int64) if fault else table
    return lowered[index], table[index], 0, 0


def topk_placeholder_index_survives(rng, fault=True):
    """Empty top-k slots hold -inf and index -1, and real -inf inputs never displace them.

    intel/torch-xpu-ops#4839
    """
    x = _normal(rng, 521, 40)
    x[np.arange(40) >= rng.integers(1, 41, (521, 1))] = -np.inf
    expected = np.argsort(-x, axis=-1, kind="stable")[:, :6]
    admitted = np.greater if fault else np.greater_equal
    filled = admitted(np.take_along_axis(x, expected, -1), -np.inf)
    return np.where(filled, expected, -1), expected, 0, 0


def sort_exchange_duplicates_tied_indices(rng, fault=True):
    """Two cores that exchange sorted halves both keep the same index when their values tie.

    tenstorrent/tt-metal#54043
    """
    x = rng.integers(0, 30, (9, 512))
    keys = x * 512 + np.arange(512)
    left, right = np.sort(keys[:, :256]), np.sort(keys[:, 256:])[:, ::-1]
    low = np.where(left // 512 <= right // 512, left, right)
    keeps_left = np.greater_equal if fault else np.greater
    high = np.where(keeps_left(left // 512, right // 512), left, right)
    actual = np.sort(np.hstack([low, high])) % 512
    return actual.astype(np.uint16), np.argsort(x, kind="stable").astype(np.uint16), 0, 0


def filter_state_broadcast_in_wrong_order(rng, fault=True):
    """Initial filter states are dealt out to the signals cyclically instead of by broadcasting.

    scipy/scipy#4681
    """
    x, state = rng.standard_normal((5, 3, 160)), rng.standard_normal((5, 1, 8))
    expected = _fir(x, np.hamming(9) / 4.4)
    actual = expected.copy()
    expected[..., :8] += state
    actual[..., :8] += np.resize(state, (5, 3, 8)) if fault else state
    return actual, expected, 1e-9, 1e-12


def dual_sample_fir_swaps_outputs(rng, fault=True):
    """A FIR core that computes two samples at once writes them in the opposite order.

    thesofproject/sof#1633
    """
    filtered = np.rint(2**23 * _fir(_sound(rng, 2, 4800), np.hanning(15) / 7)).astype(np.int32).T
    first, second = filtered[0::2], filtered[1::2]
    out = np.stack([second, first] if fault else [first, second], axis=1)
    return out.reshape(4800, 2), filtered.copy(), 0, 0


def softmax_sums_in_half_precision(rng, fault=True):
    """Softmax adds up a long row in float16, so the denominator stops growing.

    huggingface/candle#3727
    """
    x = _through(0.7 * _normal(rng, 13, 6001), np.float16)
    weights = np.exp(x - x.max(-1, keepdims=True)).astype(np.float16)
    total = weights.cumsum(-1, dtype=np.float16 if fault else np.float32)[:, -1:]
    return (weights / total).astype(np.float16), _softmax(x).astype(np.float16), 4e-3, 2e-7


def residual_block_hardcodes_relu(rng, fault=True):
    """A ported residual block always applies ReLU, whatever activation is configured.

    google-research/timesfm#509
    """
    x = _normal(rng, 6, 15, 64)
    inner, outer, skip = _normal(rng, 3, 64, 64) / 8
    hidden = x @ inner
    swish = hidden * _sigmoid(hidden)
    actual = (np.maximum(hidden, 0) if fault else swish) @ outer + x @ skip
    return actual, swish @ outer + x @ skip, 1e-4, 1e-5


def radix_topk_drops_candidates(rng, fault=True):
    """A radix top-k drops the candidates of its threshold bucket that do not fit in the buffer.

    sgl-project/sglang#36807
    """
    x, rows = _normal(rng, 11, 16384), []
    for row in x:
        bucket = np.floor(4 * row)
        threshold = np.sort(bucket)[-256]
        candidates = np.flatnonzero(bucket == threshold)[: 144 if fault else None]
        kept = np.concatenate([np.flatnonzero(bucket > threshold), candidates])
        rows.append(np.sort(row[kept])[::-1][:256])
    return np.stack(rows), -np.sort(-x)[:, :256], 0, 0


def fir_path_overwrites_its_taps(rng, fault=True):
    """A filter normalizes the caller's taps in place, so the next call normalizes them again.

    scipy/scipy#5089
    """
    x, taps, leading = _complex(rng, 3001), np.hamming(11), 2.5
    expected = _fir(x, taps / leading)
    for _ in range(2):
        normalized = np.divide(taps, leading, out=taps if fault else None)
        actual = _fir(x, normalized)
    return actual, expected, 1e-10, 1e-12


def integer_quotient_through_float(rng, fault=True):
    """An exact integer quotient is taken by approximate float division and then truncated.

    triton-lang/triton#605
    """
    divisor, quotient = rng.integers(1, 100, (2, 61, 47))
    dividend = divisor * quotient
    approximate = dividend.astype(np.float32) * (1 / divisor.astype(np.float32))
    return approximate.astype(np.int64) if fault else dividend // divisor, quotient, 0, 0


def warp_rounds_coordinates_to_fixed_point(rng, fault=True):
    """An affine warp rounds its source coordinates to a 32nd of a pixel before it interpolates.

    opencv/opencv#5819
    """
    image = 255.0 * (_picture(rng, 140, 170, 1) > 0.5)
    row, column = np.mgrid[:101, :131]
    exact = np.stack([8.3 + 0.993 * row + 0.12 * column, 20.6 - 0.12 * row + 0.993 * column])
    used = np.rint(32 * exact) / 32 if fault else exact
    return _pixels(_bilinear(image, *used)[..., 0]), _pixels(_bilinear(image, *exact)[..., 0]), 0, 1


def view_read_without_start_offset(rng, fault=True):
    """The elements of a narrowed tensor are read from its storage without the start offset.

    huggingface/candle#73
    """
    storage = rng.integers(0, 32000, 2600, dtype=np.uint32)
    start, length = 37, 2500
    actual = storage[(0 if fault else start) + np.arange(length)]
    return actual, storage[start : start + length], 0, 0


def padded_gemm_parts_overwrite_neighbours(rng, fault=True):
    """Parts of a split GEMM are padded to whole tiles and overwrite the next part's columns.

    microsoft/ark#199
    """
    a, b = _normal(rng, 75, 48), _normal(rng, 48, 168)
    out, width = np.zeros((75, 176), np.float16), 64 if fault else 56
    for start in (112, 56, 0):
        tile = a @ np.pad(b[:, start : start + 56], ((0, 0), (0, 8)))
        out[:, start : start + width] = tile[:, :width]
    return out[:, :168].copy(), (a @ b).astype(np.float16), 2e-3, 1e-2


KINDS = {
    batched_gemm_ignores_output_strides: {"permuted", "transposed"},
    rms_norm_quant_ignores_row_stride: {"pitch", None},
    sliding_window_one_key_too_wide: {"slice"},
    nvfp4_block_scales_underflow: {"zeros"},
    group_norm_reduces_over_groups: {"scaled", "offset"},
    group_norm_with_unbiased_variance: {"scaled"},
    layer_norm_epsilon_lost: {"nonfinite"},
    layer_norm_squares_the_variance: {"scaled"},
    lossy_decoder_stores_without_clamp: {"wrapped"},
    resampler_restarts_at_each_packet: {"shifted", None},
    sliding_window_only_skips_blocks: {None},
    rotary_buffer_not_rebuilt_on_load: {None},
    rotary_positions_count_left_padding: {"slice", None},
    dilated_conv_wrong_row_gap: {None},
    same_padding_ignores_dilation: {"shifted"},
    router_returns_biased_weights: {None},
    top1_weights_use_wrong_token_stride: {None},
    mel_filters_not_area_normalized: {"scaled"},
    fresnel_branch_loses_sign: {"scaled", "slice"},
    split_k_skips_tail_rows_of_tile: {"slice"},
    split_k_workspaces_overlap: {"slice"},
    ten_bit_triplets_mirrored: {"permuted"},
    fusion_drops_intermediate_rounding: {None},
    batch_norm_imported_in_training_mode: {"scaled", "offset"},
    bfloat16_product_mishandles_ties: {"rounding"},
    scan_keeps_the_byte_type: {"wrapped", "low_precision"},
    swiglu_backward_stores_to_first_row: {"zeros"},
    warp_runs_in_place: {"slice", None},
    pcm_divided_by_unsigned_range: {"scaled"},
    split_kv_lse_in_wrong_layout: {"permuted"},
    negative_floats_cast_to_zero_bytes: {"zeros", "saturated"},
    big_endian_dtype_only_relabels: {"byte_swapped"},
    every_rank_loads_the_first_shard: {"slice", "permuted"},
    fused_qkv_chunked_as_one_block: {"permuted"},
    stale_slot_becomes_the_weight_scale: {"scaled"},
    istft_uses_a_fixed_window_gain: {"scaled", None},
    inverse_fft_halves_the_dc_bin: {"offset"},
    gated_mlp_uses_silu_for_gelu: {None},
    average_pool_counts_padding: {"slice", "scaled"},
    average_pool_counts_ceil_overhang: {"slice", "scaled"},
    upsampling_aligns_corners: {"shifted"},
    resize_to_one_pixel_takes_the_corner: {None},
    truncating_division_emitted_as_floor: {"rounding"},
    complex_matmul_gradient_not_conjugated: {None},
    yuv420_skips_last_odd_row: {"slice", "zeros"},
    converter_confuses_rgb_and_bgr: {"permuted"},
    yuv_written_as_yvu: {"permuted"},
    integer_gather_goes_through_bfloat16: {"low_precision"},
    topk_placeholder_index_survives: {None},
    sort_exchange_duplicates_tied_indices: {"slice", None},
    filter_state_broadcast_in_wrong_order: {"slice"},
    dual_sample_fir_swaps_outputs: {"permuted"},
    softmax_sums_in_half_precision: {"scaled"},
    residual_block_hardcodes_relu: {None},
    radix_topk_drops_candidates: {"slice", None},
    fir_path_overwrites_its_taps: {"scaled"},
    integer_quotient_through_float: {"truncated", "rounding", None},
    warp_rounds_coordinates_to_fixed_point: {None},
    view_read_without_start_offset: {"shifted"},
    padded_gemm_parts_overwrite_neighbours: {"zeros", "slice"},
}

ALSO_TRUE = {
    batched_gemm_ignores_output_strides: {"slice"},
    rms_norm_quant_ignores_row_stride: {"slice"},
    nvfp4_block_scales_underflow: {"scaled", "systematic"},
    group_norm_with_unbiased_variance: {"systematic"},
    layer_norm_epsilon_lost: {"slice"},
    rotary_buffer_not_rebuilt_on_load: {"slice"},
    rotary_positions_count_left_padding: {"block"},
    top1_weights_use_wrong_token_stride: {"slice"},
    ten_bit_triplets_mirrored: {"slice"},
    scan_keeps_the_byte_type: {"slice", "systematic"},
    pcm_divided_by_unsigned_range: {"systematic"},
    negative_floats_cast_to_zero_bytes: {"slice", "systematic"},
    big_endian_dtype_only_relabels: {"reinterpreted", "systematic"},
    fused_qkv_chunked_as_one_block: {"slice"},
    stale_slot_becomes_the_weight_scale: {"systematic"},
    inverse_fft_halves_the_dc_bin: {"systematic"},
    truncating_division_emitted_as_floor: {"offset"},
    converter_confuses_rgb_and_bgr: {"slice"},
    yuv_written_as_yvu: {"slice"},
    integer_gather_goes_through_bfloat16: {"systematic"},
    topk_placeholder_index_survives: {"slice"},
    fir_path_overwrites_its_taps: {"systematic"},
    integer_quotient_through_float: {"offset"},
}
