"""PyTorch statements of the families, over a state_dict that they fill with random weights."""

import torch
from torch.nn.functional import leaky_relu, log_softmax, relu


def distances(queries, points):
    return sum((queries[:, None, c] - points[None, :, c]) ** 2 for c in range(points.shape[1]))


def farthest(points, count):
    picks, nearest = [], torch.full((len(points),), torch.inf)
    for _ in range(count):
        picks.append(nearest.argmax())
        nearest = nearest.minimum(distances(points[picks[-1]][None], points)[0])
    return torch.stack(picks)


def ball(points, centres, radius, count):
    inside = [(row <= radius**2).nonzero()[:count, 0] for row in distances(centres, points)]
    return torch.stack([torch.cat([rows, rows[:1].repeat(count - len(rows))]) for rows in inside])


def nearest(points, queries, count):
    return distances(queries, points).argsort(dim=1, stable=True)[:, :count]


def interpolate(values, points, queries):
    near = nearest(points, queries, 3)
    weights = 1 / (distances(queries, points).gather(1, near) + 1e-8)
    return (values[near] * (weights / weights.sum(1, keepdim=True))[..., None]).sum(1)


class Weights(dict):
    """Its methods are layers on one cloud, with the channels last."""

    def draw(self, name, *shape, low=-1.0, high=1.0):
        return self.setdefault(name, torch.empty(shape).uniform_(low, high))

    def linear(self, x, name, outputs, bias=True):
        bound = (5 / x.shape[-1]) ** 0.5
        y = (
            x
            @ self.draw(f"{name}.weight", outputs, x.shape[-1], 1, low=-bound, high=bound)[..., 0].T
        )
        return y + self.draw(f"{name}.bias", outputs) if bias else y

    def norm(self, x, name):
        self[f"{name}.num_batches_tracked"] = torch.tensor(7)
        scale, shift, mean = (
            self.draw(f"{name}.{part}", x.shape[-1]) for part in ("weight", "bias", "running_mean")
        )
        variance = self.draw(f"{name}.running_var", x.shape[-1], low=0.2)
        return (x - mean) / (variance + 1e-5).sqrt() * scale + shift

    def mlp(self, x, linears, norms, widths, first=0, first_norm=None):
        for i, width in enumerate(widths):
            y = self.linear(x, f"{linears}{first + i}", width)
            x = relu(self.norm(y, f"{norms}{(first_norm or first) + i}"))
        return x

    def turn(self, x, source, name):
        y = self.mlp(source, f"{name}.conv", f"{name}.bn", [8, 16, 32], 1).amax(0)
        y = self.mlp(y, f"{name}.fc", f"{name}.bn", [16, 8], 1, 4)
        side = x.shape[1]
        return x @ (self.linear(y, f"{name}.fc3", side**2).view(side, side) + torch.eye(side))


def beside(*parts):
    rows = max(part.shape[:-1] for part in parts)
    return torch.cat([part.expand(*rows, -1) for part in parts], -1)


def pointnet(w, task, x, category):
    owner = "" if task == "parts" else "feat."
    x = beside(w.turn(x[:, :3], x, f"{owner}stn"), x[:, 3:])
    if task == "parts":
        levels = [x]
        for i, width in enumerate([8, 12, 16, 20], 1):
            x = w.turn(levels[-1], levels[-1], "fstn") if i == 4 else levels[-1]
            levels.append(w.mlp(x, "conv", "bn", [width], i))
        wide = w.norm(w.linear(levels[-1], "conv5", 24), "bn5")
        x = w.mlp(beside(wide.amax(0), category, *levels[1:], wide), "convs", "bns", [16] * 3, 1)
        return log_softmax(w.linear(x, "convs4", 5), -1)
    local = w.mlp(x, "feat.conv", "feat.bn", [8], 1)
    local = w.turn(local, local, "feat.fstn")
    x = w.norm(
        w.linear(w.mlp(local, "feat.conv", "feat.bn", [16], 2), "feat.conv3", 32), "feat.bn3"
    )
    if task == "classes":
        return log_softmax(w.linear(w.mlp(x.amax(0), "fc", "bn", [16, 8], 1), "fc3", 5), -1)
    x = w.mlp(beside(x.amax(0), local), "conv", "bn", [16] * 3, 1)
    return log_softmax(w.linear(x, "conv4", 5), -1)


def pointnet2(w, task, x, category, config):
    places, features = [x[:, :3]], [x[:, 3:] if task == "classes" else x]
    for level, (count, radii, sizes) in enumerate(zip(*config.values(), strict=True), 1):
        centres, pooled = places[-1][farthest(places[-1], count)], []
        for scale, (radius, size) in enumerate(zip(radii, sizes, strict=True)):
            group = ball(places[-1], centres, radius, size)
            offsets, own = places[-1][group] - centres[:, None], features[-1][group]
            if len(radii) == 1:
                y = w.mlp(
                    beside(offsets, own), f"sa{level}.mlp_convs.", f"sa{level}.mlp_bns.", [16, 24]
                )
            else:
                names = (f"sa{level}.{kind}_blocks.{scale}." for kind in ("conv", "bn"))
                y = w.mlp(beside(own, offsets), *names, [16, 12 + scale])
            pooled.append(y.amax(1))
        places.append(centres)
        features.append(torch.cat(pooled, 1))

    def plain(rows, name):
        return w.mlp(rows, f"{name}.mlp_convs.", f"{name}.mlp_bns.", [20, 18])

    y = features[-1]
    if task != "scenes":
        whole = plain(beside(places[-1], y), "sa3").amax(0)
        if task == "classes":
            return log_softmax(w.linear(w.mlp(whole, "fc", "bn", [16, 8], 1), "fc3", 5), -1)
        y = plain(beside(y, whole), "fp3")
    for level in reversed(range(len(places) - 1)):
        skipped = [features[level]] if level > 0 else [category, places[0], x] * (task == "parts")
        y = plain(
            beside(*skipped, interpolate(y, places[level + 1], places[level])), f"fp{level + 1}"
        )
    return log_softmax(w.linear(w.mlp(y, "conv", "bn", [16], 1), "conv2", 5), -1)


def dgcnn(w, task, x, k):
    numbers = iter(range(1, 9))

    def convolve(rows, width):
        name = f"conv{next(numbers)}"
        return leaky_relu(w.norm(w.linear(rows, f"{name}.0", width, False), f"{name}.1"), 0.2)

    levels = []
    for layers in [1] * 4 if task == "classes" else [2, 2, 1]:
        space = x[:, 6:] if x.shape[1] == 9 else x
        y = beside(x[nearest(space, space, k)] - x[:, None], x[:, None])
        for _ in range(layers):
            y = convolve(y, 20)
        levels.append(x := y.amax(1))
    wide = convolve(beside(*levels), 32)
    if task == "scenes":
        return w.linear(
            convolve(convolve(beside(wide.amax(0), *levels), 16), 16), "conv9", 5, False
        )
    y = leaky_relu(
        w.norm(w.linear(beside(wide.amax(0), wide.mean(0)), "linear1", 16, False), "bn6"), 0.2
    )
    return w.linear(leaky_relu(w.norm(w.linear(y, "linear2", 8), "bn7"), 0.2), "linear3", 5)
