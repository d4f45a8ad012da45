"""Records the forks' layers, computed in float64 by PyTorch. Run it with a Python that has `torch`."""
import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

import golden
import text
from record_torch import blob, drawer
from text import Shape, layer

IMAGE = (2, 4, 5, 6)
VOLUME = (2, 2, 5, 7, 7)
LABELS = torch.tensor([2, 0, 4, 2, 1, 3])
PIXEL_LABELS = (torch.arange(60) * 7 % 5).view(2, 1, 5, 6)  # Of four classes, and one to ignore.


def case(name: str, kind: str, body: str, function: Callable[..., Tensor | tuple[Tensor, ...]], params: Sequence[Shape] = (),
         *, silent: int = 0, phase: str = "TRAIN", **sources: Shape | Tensor) -> None:
    """`function` takes the bottoms, then the parameters, which it may rescale. A shape is drawn at random.

    The last `silent` tops pass no gradient.
    """
    draw = drawer(name)
    bottoms = [each if isinstance(each, Tensor) else draw(each) for each in sources.values()]
    weights = [draw(each) for each in params]
    before = [each.detach().numpy().copy() for each in weights]
    result = function(*bottoms, *weights)
    tops = {f"y{i}": each for i, each in enumerate(result if isinstance(result, tuple) else (result,))}
    is_loss = "Loss" in kind
    seeds = {key: torch.ones_like(top) if is_loss else draw(tuple(top.shape)).detach() for key, top in list(tops.items())[:len(tops) - silent]}
    if seeds:
        torch.autograd.backward([tops[key] for key in seeds], list(seeds.values()))
    records = []
    if weights:
        records.append(golden.record("param", "subject", [golden.blob(old, each.grad) for old, each in zip(before, weights)]))
        records.append(golden.record("param_after", "subject", [blob(each) for each in weights]))
    records += [golden.record("input", key, [blob(each, each.grad is not None)]) for key, each in zip(sources, bottoms)]
    records += [golden.record("output", key, [golden.blob(top.detach().numpy(), seeds.get(key))]) for key, top in tops.items()]
    shapes = {key: tuple(each.shape) for key, each in zip(sources, bottoms)}
    golden.write(f"forks/{name}", text.net(shapes, [layer(kind, " ".join(sources), " ".join(tops), body, "subject")], phase, True), records)


def with_gradient(value: Tensor, like: Tensor) -> Tensor:
    """The values of the first, with the gradient of the second."""
    return value.detach() + like - like.detach()


def rescale(w: Tensor, axis: int = 1) -> Tensor:
    with torch.no_grad():
        return w.copy_(F.normalize(w, dim=axis)).requires_grad_()


def at_labels(scores: Tensor, change: Callable[[Tensor], Tensor], labels: Tensor = LABELS) -> Tensor:
    return torch.where(labels[:, None] == torch.arange(scores.shape[1]), change(scores), scores)


def faces() -> None:
    case("normalize_l2", "Normalize", "normalize_param { bp_norm: true }", lambda x: (F.normalize(x), x.norm(dim=1, keepdim=True)), x=IMAGE)
    case("normalize_l1", "Normalize", 'normalize_param { normalize_type: "L1" }', lambda x: (F.normalize(x, 1), x.norm(1, 1, True)), silent=1, x=IMAGE)
    case("normalize_fixed_gradient", "Normalize", "normalize_param { fix_gradient: true }",
         lambda x: with_gradient(F.normalize(x), F.normalize(x) * x.norm(dim=1, keepdim=True).detach()), x=IMAGE)
    case("flip", "Flip", "flip_param { flip_height: true }", lambda x: x.flip(2, 3), x=IMAGE)
    case("unit_product", "InnerProduct", "inner_product_param { num_output: 5 normalize: true }",
         lambda x, w, b: F.linear(x, rescale(w), b), [(5, 7), (5,)], x=(6, 7))
    case("unit_product_transposed", "InnerProduct", "inner_product_param { num_output: 5 normalize: true transpose: true bias_term: false }",
         lambda x, w: x @ rescale(w, 0), [(7, 5)], x=(6, 7))

    def cosines() -> Tensor:
        values = torch.linspace(-0.99, 0.99, 30)[torch.arange(30) * 11 % 30].view(6, 5)
        values[1, 0] = -0.95  # Past θ + m = π.
        return values.double().requires_grad_()

    def additive(bias: float) -> Callable[[Tensor, Tensor], Tensor]:
        return lambda x, _: at_labels(x, lambda c: torch.where(c > -bias, c + bias, c))

    case("additive_margin", "LabelSpecificAdd", "label_specific_add_param { bias: -0.35 }", additive(-0.35), x=cosines(), labels=LABELS)
    case("additive_margin_test", "LabelSpecificAdd", "label_specific_add_param { bias: -0.35 }", additive(0), phase="TEST", x=cosines(), labels=LABELS)
    case("additive_margin_annealed", "LabelSpecificAdd", "label_specific_add_param { bias_base: 0 bias_gamma: -0.01 bias_power: 2 bias_min: -0.4 iteration: 10 }",
         lambda *bottoms: (additive(-0.19)(*bottoms), torch.tensor([-0.19])), silent=1, x=cosines(), labels=LABELS)
    case("arc_margin", "CosinAddm", "cosin_add_m_param { m: 0.5 }",
         lambda x, _: at_labels(x, lambda c: torch.where(c.acos() + 0.5 < math.pi, (c.acos() + 0.5).cos(), c - 0.5 * math.sin(0.5))), x=cosines(), labels=LABELS)
    case("combined_margin", "CombinedMargin", "combined_margin_param { m1: 0.9 m2: 0.4 m3: 0.15 }",
         lambda x, labels: at_labels(x, lambda c: (0.9 * c.acos() + 0.4).cos() - 0.15, labels), x=cosines(), labels=LABELS - 1)

    def psi(c: Tensor, m: int) -> Tensor:
        k = (m * c.acos() / math.pi).floor().detach()
        return (-1) ** k * (m * c.acos()).cos() - 2 * k

    def l_softmax(m: int, weight: float) -> Callable[..., tuple[Tensor, ...]]:
        def function(x: Tensor, _: Tensor, w: Tensor) -> tuple[Tensor, ...]:
            lengths = x.norm(dim=1)[:, None] * w.norm(dim=1)
            return at_labels(x @ w.T, lambda dots: (weight * dots + lengths * psi(dots / lengths, m)) / (1 + weight)), torch.tensor([weight])

        return function

    def sphere_face(x: Tensor, _: Tensor, w: Tensor) -> tuple[Tensor, ...]:
        """Its weights get the plain product's gradient, and x one whose two coefficients have length 1."""
        dots = (x @ rescale(w).detach().T).detach().requires_grad_()
        half_square = (x.square().sum(1, keepdim=True) / 2).expand(6, 5).detach().requires_grad_()
        length = (2 * half_square).sqrt()
        margined = length * psi(dots / length, 4)
        of_w, of_x = F.normalize(torch.stack(torch.autograd.grad(margined.sum(), [dots, half_square])), dim=0)
        steady = of_w * (x @ w.detach().T) + of_x * x.square().sum(1, keepdim=True) / 2
        scores = at_labels(x @ w.detach().T, lambda plain: (5 * plain + with_gradient(margined, steady)) / 6)
        return scores + with_gradient(torch.zeros(()), x.detach() @ w.T), torch.tensor([5.0])

    for m, name in enumerate(("SINGLE", "DOUBLE", "TRIPLE", "QUADRUPLE"), 1):
        case(f"large_margin_{name.lower()}", "LargeMarginInnerProduct", f"largemargin_inner_product_param {{ num_output: 5 type: {name} base: 8 gamma: 0.25 power: 2 iteration: 11 }}",
             l_softmax(m, 0.5), [(5, 3)], silent=1, x=(6, 3), labels=LABELS)
    case("sphere_face", "MarginInnerProduct", "margin_inner_product_param { num_output: 5 type: QUADRUPLE lambda_min: 5 }", sphere_face, [(5, 3)], silent=1, x=(6, 3), labels=LABELS)


def losses() -> None:
    def entropies(x: Tensor, labels: Tensor, weights: Tensor | None = None) -> Tensor:
        return F.cross_entropy(x, labels[:, 0], weights, ignore_index=4, reduction="none")

    def focal(x: Tensor, labels: Tensor) -> Tensor:
        terms = entropies(x, labels)[labels[:, 0] != 4]
        return (0.4 * (1 - (-terms).exp()) ** 1.5 * terms).mean()

    case("focal", "FocalLoss", "focal_loss_param { alpha: 0.4 gamma: 1.5 } loss_param { ignore_label: 4 }", focal, x=IMAGE, labels=PIXEL_LABELS)
    case("class_weights", "SoftmaxWithLoss", "loss_param { ignore_label: 4 weight_by_label_freqs: true class_weighting: [0.25, 2, 0, 1.5] }",
         lambda x, labels: entropies(x, labels, torch.tensor([0.25, 2, 0, 1.5]).double()).sum() / (labels != 4).sum(), x=IMAGE, labels=PIXEL_LABELS)
    case("softmax_ohem", "SoftmaxWithLossOHEM", "loss_param { ignore_label: 4 normalization: PRE_FIXED pre_fixed_normalizer: 12.5 }",
         lambda x, labels: (entropies(x, labels).sum() / 12.5, x.softmax(1), entropies(x, labels)[:, None]), silent=2, x=IMAGE, labels=PIXEL_LABELS)

    def smooth(divisor: float) -> Callable[..., tuple[Tensor, ...]]:
        def function(a: Tensor, b: Tensor, mask: Tensor) -> tuple[Tensor, ...]:
            terms = F.smooth_l1_loss(a * mask, b * mask, reduction="none")
            return terms.sum() / divisor, terms.sum(1, keepdim=True)

        return function

    mask = (torch.arange(240) % 3 > 0).view(IMAGE).double()
    case("smooth_l1_ohem", "SmoothL1LossOHEM", "", smooth(60), silent=1, a=IMAGE, b=IMAGE, mask=mask)
    case("smooth_l1_of_rfcn", "SmoothL1Loss", "loss_param { normalization: PRE_FIXED pre_fixed_normalizer: 128 }", smooth(128), silent=1, a=IMAGE, b=IMAGE, mask=mask)

    def ctc(x: Tensor, labels: Tensor) -> Tensor:
        total = F.ctc_loss(x.log_softmax(2), labels[labels != 3], torch.full((5,), 7), (labels != 3).sum(1), blank=3, reduction="sum")
        return with_gradient(total / 5, total)

    # Repeats, blanks between labels, no labels at all, and labels that only just fit.
    sequences = torch.tensor([[0, 1, 2, 3], [4, 4, 3, 3], [1, 3, 1, 0], [3, 3, 3, 3], [2, 2, 2, 2]])
    case("ctc", "CtcLoss", "ctc_loss_param { blank_label: 3 alphabet_size: 5 time_step: 7 }", ctc, x=(7, 5, 5), labels=sequences)


def windows() -> None:
    case("hole", "Convolution", "convolution_param { num_output: 3 kernel_size: 3 pad: 2 hole: 2 }",
         lambda x, w, b: F.conv2d(x, w, b, 1, 2, 2), [(3, 4, 3, 3), (3,)], x=IMAGE)
    case("interp_like_blob", "Interp", "interp_param { use_blob_size: true }",
         lambda x, _: F.interpolate(x, (8, 3), mode="bilinear", align_corners=True), x=IMAGE, like=torch.zeros(1, 1, 8, 3))
    for name, kind, body in (
        ("c3d", "Convolution3D", "convolution3d_param { num_output: 3 kernel_depth: 2 kernel_size: 3 temporal_stride: 2 pad: 1 }"),
        ("nd", "NdConvolution", "convolution_param { num_output: 3 kernel_shape { dim: [2, 3, 3] } stride_shape { dim: [2, 1, 1] } pad_shape { dim: [0, 1, 1] } }"),
    ):
        case(f"{name}_convolution", kind, body, lambda x, w, b: F.conv3d(x, w, b, (2, 1, 1), (0, 1, 1)), [(3, 2, 2, 3, 3), (3,)], x=VOLUME)
    case("c3d_pooling", "Pooling3D", "pooling3d_param { kernel_depth: 3 kernel_size: 2 stride: 2 }", lambda x: F.max_pool3d(x, (3, 2, 2), (1, 2, 2), ceil_mode=True), x=VOLUME)
    case("nd_pooling", "NdPooling", "pooling_param { kernel_shape { dim: [3, 2, 2] } stride_shape { dim: [1, 2, 2] } }", lambda x: F.max_pool3d(x, (3, 2, 2), (1, 2, 2)), x=VOLUME)


def sample(images: Tensor, rows: Tensor, columns: Tensor, repeats: bool) -> Tensor:
    height, width = images.shape[2:]
    grid = torch.stack([2 * columns / (width - 1) - 1, 2 * rows / (height - 1) - 1], -1)
    samples = F.grid_sample(images, grid, padding_mode="border" if repeats else "zeros", align_corners=True)
    return samples * ((rows >= 0) & (rows < height) & (columns >= 0) & (columns < width))[:, None] if repeats else samples


def sampling() -> None:
    case("flow_warp", "FlowWarp", "", lambda x, flow: sample(x, torch.arange(5)[:, None] + flow[:, 1], torch.arange(6) + flow[:, 0], True), x=IMAGE, flow=(2, 2, 5, 6))

    def deformable(x: Tensor, offsets: Tensor, w: Tensor, b: Tensor) -> Tensor:
        moves = offsets.view(2, 4, 3, 3, 2, 3, 3)
        taps = [
            sample(x[:, [c]], 2 * torch.arange(3)[:, None] - 2 + 2 * i + moves[:, c, i, j, 0], 2 * torch.arange(3) - 2 + 2 * j + moves[:, c, i, j, 1], True)
            for c in range(4) for i in range(3) for j in range(3)]
        return F.conv2d(torch.cat(taps, 1), w.view(6, 18, 1, 1), b, groups=2)

    case("deformable", "DeformableConvolution", "deformable_convolution_param { num_output: 6 kernel_size: 3 stride: 2 pad: 2 dilation: 2 group: 2 }",
         deformable, [(6, 2, 3, 3), (6,)], x=IMAGE, offsets=(2, 72, 3, 3))

    def transform(x: Tensor, theta: Tensor, size: Shape) -> Tensor:
        r, c = torch.meshgrid(*(2 * torch.arange(side).double() / side - 1 for side in size), indexing="ij")
        u, v = torch.einsum("nij,jrc->inrc", theta.view(2, 2, 3), torch.stack([r, c, torch.ones_like(r)]))
        return sample(x, (u + 1) * 5 / 2, (v + 1) * 6 / 2, False)

    case("transformer", "SpatialTransformer", "", lambda x, theta: transform(x, theta, (5, 6)), x=IMAGE, theta=(2, 6))
    case("transformer_shifts", "SpatialTransformer", "st_param { output_H: 3 output_W: 4 theta_1_1: 0.5 theta_1_2: 0 theta_2_1: 0.25 theta_2_2: 0.75 to_compute_dU: false }",
         lambda x, shift: transform(with_gradient(x, 0 * x), torch.cat([torch.tensor([[0.5, 0], [0.25, 0.75]]).expand(2, 2, 2), shift[..., None]], 2), (3, 4)), x=IMAGE, shift=(2, 2))

    def correlation(compare: Callable[[Tensor, Tensor], Tensor], pad: int, kernel: int, reach: int, stride: int, step: int) -> Callable[..., Tensor]:
        def function(a: Tensor, b: Tensor) -> Tensor:
            moves = range(-(reach // step) * step, reach + 1, step)
            inner = [F.pad(image, (pad - reach - dx, pad - reach + dx, pad - reach - dy, pad - reach + dy)) for image, dy, dx in [(a, 0, 0), *((b, dy, dx) for dy in moves for dx in moves)]]
            return F.avg_pool2d(torch.stack([compare(inner[0], moved).mean(1) for moved in inner[1:]], 1), kernel, stride)

        return function

    case("correlation", "Correlation", "correlation_param { pad: 2 kernel_size: 1 max_displacement: 2 stride_2: 2 }", correlation(torch.mul, 2, 1, 2, 1, 2), a=IMAGE, b=IMAGE)
    case("correlation_patches", "Correlation", "correlation_param { pad: 2 kernel_size: 3 max_displacement: 1 stride_1: 2 correlation_type: SUBTRACT }",
         correlation(lambda a, b: (a - b).abs(), 2, 3, 1, 2, 1), a=IMAGE, b=IMAGE)
    case("correlation_unpadded", "Correlation", "correlation_param { kernel_size: 3 max_displacement: 1 }", correlation(torch.mul, 0, 3, 1, 1, 1), a=IMAGE, b=IMAGE)


if __name__ == "__main__":
    for group in (faces, losses, windows, sampling):
        group()
