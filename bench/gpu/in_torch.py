"""The default model's training step and free sample, written for PyTorch.

It has no sparsity penalty and keeps no scores but the loss, which can only favour it.
"""

import numpy as np
import torch
from torch import Tensor

CONTRASTS = 4
MEAN_DECAY, SQUARE_DECAY, ACTIVATION_DECAY, EPSILON = 0.8, 0.99, 0.9, 1e-7


class Layout:
    """Pads the columns to one size, so that a call serves them all."""

    def __init__(self, sizes: list[int], device: str) -> None:
        size = torch.tensor(sizes, device=device)
        steps = torch.arange(max(sizes), device=device)
        self.first, self.last = size.cumsum(0) - size, size - 1
        self.column = torch.repeat_interleave(size)
        self.real = steps < size[:, None]
        self.states = (self.first[:, None] + steps) * self.real

    def padded(self, logits: Tensor) -> Tensor:
        return torch.where(self.real, logits[:, self.states], -torch.inf)

    def locate(self, masses: Tensor, shares: Tensor) -> Tensor:
        """The states at some shares of each column's mass, as rows x columns x shares."""
        cumulative = masses.cumsum(2)
        passed = cumulative[:, :, None] <= (shares * cumulative[..., -1:])[..., None]
        return self.first[:, None] + passed.sum(3).minimum(self.last[:, None])


class Trainer:
    def __init__(
        self, layout: Layout, basis: np.ndarray, shares: np.ndarray, start: tuple[np.ndarray, ...]
    ) -> None:
        def tensor(array: np.ndarray) -> Tensor:
            return torch.tensor(array, dtype=torch.float32, device=layout.first.device)

        self.layout, self.basis, self.shares = layout, tensor(basis), tensor(shares)
        self.variables = [tensor(array) for array in start]
        self.moments = [(torch.zeros_like(v), torch.zeros_like(v)) for v in self.variables]
        self.weights = self.basis @ self.variables[0]
        self.centre = torch.zeros_like(self.variables[2])
        self.steps, self.loss = tensor(np.array(0)), tensor(np.array(0))

    def step(self, rows: Tensor, rate: float) -> None:
        layout, weights = self.layout, self.weights
        _, visible_bias, hidden_bias = self.variables
        own = rows + layout.first
        field = hidden_bias + weights[own].sum(1)
        without = field[:, None] - weights[own]
        on, off = without.sigmoid()[:, layout.column], (-without).sigmoid()[:, layout.column]
        logs = layout.padded(visible_bias + (off + on * weights.exp()).log().sum(2)).log_softmax(2)
        self.loss -= logs.gather(2, rows[..., None]).sum()

        masses = logs.exp().scatter(2, rows[..., None], 0)
        slopes = masses.sum(2, keepdim=True) / len(rows)
        draws = torch.rand_like(slopes) + torch.arange(CONTRASTS, device=rows.device)
        rivals = layout.locate(masses, draws / CONTRASTS)
        pulls = (without[:, :, None] + weights[rivals]).sigmoid() * slopes[..., None] / CONTRASTS
        by_field = field.sigmoid() * slopes.sum(1) - pulls.sum((1, 2))
        by_weight = torch.zeros_like(weights)
        by_weight.index_add_(0, rivals.flatten(), -pulls.flatten(0, 2))
        by_weight.index_add_(0, own.flatten(), (by_field[:, None] + pulls.sum(2)).flatten(0, 1))
        by_bias = torch.zeros_like(visible_bias).index_add_(0, own.flatten(), slopes.flatten())
        by_bias.index_add_(0, rivals.flatten(), -slopes.expand_as(rivals).flatten() / CONTRASTS)
        self._adam(by_weight, by_bias, by_field.sum(0), field.sigmoid().mean(0), rate)

    def _adam(
        self, by_weight: Tensor, by_bias: Tensor, by_latent: Tensor, active: Tensor, rate: float
    ) -> None:
        self.centre.lerp_(active, 1 - ACTIVATION_DECAY * self.steps.clamp(max=1))
        self.steps += 1
        centred = by_weight - self.shares[:, None] * by_latent - by_bias[:, None] * self.centre
        gradients = self.basis.T @ centred, by_bias, by_latent
        for value, gradient, (mean, square) in zip(
            self.variables, gradients, self.moments, strict=True
        ):
            mean.lerp_(gradient, 1 - MEAN_DECAY)
            square.lerp_(gradient**2, 1 - SQUARE_DECAY)
            spread = (square / (1 - torch.pow(SQUARE_DECAY, self.steps))).sqrt() + EPSILON
            value += rate * mean / (1 - torch.pow(MEAN_DECAY, self.steps)) / spread
        change = self.basis @ self.variables[0] - self.weights
        self.variables[1] -= change @ self.centre
        self.variables[2] -= self.shares @ change
        self.weights += change


def sample(layout: Layout, parameters: list[Tensor], latents: Tensor, sweep: bool) -> Tensor:
    """Draws the columns given some pool members, and may take one block sweep."""
    weights, visible_bias, hidden_bias = parameters

    def columns(given: Tensor) -> Tensor:
        masses = layout.padded(torch.addmm(visible_bias, given, weights.T)).softmax(2)
        return layout.locate(masses, torch.rand_like(masses[..., :1]))[..., 0]

    states = columns(latents)
    if sweep:
        on = (hidden_bias + weights[states].sum(1)).sigmoid()
        states = columns((torch.rand_like(on) < on).float())
    return (states - layout.first).to(torch.int16)
