"""Time an epoch and a free sample in the core, on each device and in PyTorch.

A model of the simulated city draws the table. Every contender then trains from the same start on
the same rows, and its loss and its sample's shares are printed to show that it did the same work.
"""

import argparse
import statistics
import time
from collections.abc import Callable
from typing import Any

import in_torch
import numpy as np
import torch

import mdcrbm
from mdcrbm import _core
from mdcrbm._base import cuda, devices
from mdcrbm._columns.basis import Basis

RATE = 0.03
BATCH = 1024
SAMPLE_CHUNK = 1 << 16
TARGETS = {"PyTorch": 5, "cpu": 10}

type Calls = tuple[Callable[[], float], Callable[[], np.ndarray]]


class Problem:
    def __init__(self, rows: int, hidden: int) -> None:
        trips = mdcrbm.datasets.simulated_city(min(rows, 60_000))
        fitted = mdcrbm.RBM(hidden, epochs=5).fit(trips)._fitted
        self.model, self.rows = fitted.model, rows
        self.columns = [variable.column for variable in fitted.free]
        self.sizes = [column.states for column in self.columns]
        self.sweeps = self._core_sweeps()
        self.table = fitted.engine.sample(rows, 0, 0)
        self.basis = Basis.stacked([variable.basis(smooth=True) for variable in fitted.free])
        self.shares = self.shares_in(self.table)
        rng = np.random.default_rng(0)
        coefficients = rng.normal(0, 0.05, (self.basis.coefficients, hidden))
        self.start = coefficients, np.log(self.shares + 1 / rows), np.full(hidden, -2.5)
        self.order = rng.permutation(rows)[: rows // BATCH * BATCH]

    def _core_sweeps(self) -> bool:
        """Without links, only a thin pool makes a free sample leave its members."""
        model = self.model
        weights = model.weights.reshape(len(model.visible_bias), -1)
        bits = model.pool_bits.reshape(len(model.pool_weights), -1)
        unlinked = _core.Model(
            self.columns, weights, model.visible_bias, model.hidden_bias, bits, model.pool_weights
        )
        return not _core.Queries(devices.cpu_backend, unlinked).follows_pool

    def shares_in(self, table: np.ndarray) -> np.ndarray:
        counts = [np.bincount(x, minlength=n) for x, n in zip(table, self.sizes, strict=True)]
        return np.concatenate(counts) / table.shape[1]


def in_core(problem: Problem, device: str, threads: int) -> Calls:
    backend, basis = devices.backend_for(device), problem.basis
    trainer = _core.Trainer(
        backend,
        problem.columns,
        hidden=len(problem.start[2]),
        basis=basis.arrays(),
        states=problem.table,
        leans=None,
        method=_core.Method.pseudo,
        gibbs_steps=1,
        contrasts=in_torch.CONTRASTS,
        row_weights=np.ones(problem.rows),
        column_weights=np.ones(len(problem.columns)),
        places=np.zeros((basis.states, 3)),
        momentum=None,
        state_shares=problem.shares,
        penalty=np.zeros(basis.coefficients),
        penalty_taper=1,
        start=problem.start,
    )
    engine, ones = _core.Engine(backend, problem.model), np.ones(len(problem.order) // BATCH)
    return (
        lambda: trainer.train(problem.order, BATCH, RATE * ones, ones, 0, 0, threads)[0].sum(),
        lambda: engine.sample(problem.rows, 1, threads),
    )


def as_graph(step: Callable[[torch.Tensor], None], rows: torch.Tensor) -> Callable[..., None]:
    """Replays a step without a launch for each of its kernels."""
    fixed, graph = rows.clone(), torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        step(fixed)

    def replay(batch: torch.Tensor) -> None:
        fixed.copy_(batch)
        graph.replay()

    return replay


def in_pytorch(problem: Problem, device: str, compiled: bool) -> Calls:
    model, layout = problem.model, in_torch.Layout(problem.sizes, device)
    dense = problem.basis.expand(np.eye(problem.basis.coefficients))
    trainer = in_torch.Trainer(layout, dense, problem.shares, problem.start)
    table = torch.tensor(problem.table.T.astype(np.int64), device=device)
    prepare = torch.compile if compiled else lambda function: function
    step, draw = prepare(lambda rows: trainer.step(rows, RATE)), prepare(in_torch.sample)

    def epoch() -> float:
        nonlocal step
        trainer.loss.zero_()
        first = trainer.steps.item() == 0
        for rows in table[torch.tensor(problem.order, device=device)].split(BATCH):
            step(rows)
        if first and device == "cuda":
            step = as_graph(step, rows)
        return trainer.loss.item()

    packed = model.pool_bits.reshape(len(model.pool_weights), -1)
    bits = np.unpackbits(packed, axis=1, count=len(model.hidden_bias), bitorder="little")
    weights = model.weights.reshape(len(model.visible_bias), -1)
    arrays = bits, model.pool_weights, weights, model.visible_bias, model.hidden_bias
    pool, chances, *parameters = (
        torch.tensor(array, dtype=torch.float32, device=device) for array in arrays
    )

    def sample() -> np.ndarray:
        chunks = torch.multinomial(chances, problem.rows, replacement=True).split(SAMPLE_CHUNK)
        drawn = [draw(layout, parameters, pool[members], problem.sweeps) for members in chunks]
        return torch.cat(drawn).cpu().numpy().T

    return epoch, sample


def timed(call: Callable[[], Any], repeats: int) -> tuple[float, Any]:
    """The median time after one call to warm up, and the last result."""
    seconds = []
    for _ in range(1 + repeats):
        start = time.perf_counter()
        result = call()
        seconds.append(time.perf_counter() - start)
    return statistics.median(seconds[1:]), result


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1 << 20)
    parser.add_argument("--hidden", type=int, default=128)
    parser.add_argument("--threads", type=int, default=16, help="of the CPU path")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--torch-device", default="cuda", help="cpu tries the script without a GPU")
    parser.add_argument("--no-compile", action="store_true", help="leave out torch.compile")
    options = parser.parse_args()
    torch.manual_seed(0)
    torch.set_float32_matmul_precision("high")
    print(f"{cuda.open_gpu(devices.cpu_backend).name}; {options.threads} CPU threads with ", end="")
    print(f"{devices.instruction_set}; PyTorch {torch.__version__} on {options.torch_device}")

    problem = Problem(options.rows, options.hidden)
    print(f"Every sample takes {'one' if problem.sweeps else 'no'} block sweep.")
    contenders = {device: in_core(problem, device, options.threads) for device in ("cuda", "cpu")}
    contenders["PyTorch"] = in_pytorch(problem, options.torch_device, compiled=False)
    if not options.no_compile:
        contenders["PyTorch, compiled"] = in_pytorch(problem, options.torch_device, compiled=True)
    print("| | Training, rows/s | Loss | Sampling, rows/s | Worst share, in standard errors |")
    print("|---|---|---|---|---|")
    speeds = {}
    for name, calls in contenders.items():
        (training, loss), (sampling, drawn) = (timed(call, options.repeats) for call in calls)
        speeds[name] = np.array([len(problem.order) / training, problem.rows / sampling])
        found = problem.shares_in(drawn)
        errors = abs(found - problem.shares) / np.sqrt(
            (found + problem.shares + 1e-12) / problem.rows
        )
        print(
            f"| {name} | {speeds[name][0]:,.0f} | {loss / len(problem.order):.3f} "
            f"| {speeds[name][1]:,.0f} | {errors.max():.1f} |",
            flush=True,
        )
    for rival, target in TARGETS.items():
        best = np.max([speed for name, speed in speeds.items() if name.startswith(rival)], axis=0)
        training, sampling = speeds["cuda"] / best
        print(
            f"Against {rival}: training x{training:.2g}, sampling x{sampling:.2g}; goal x{target}"
        )


if __name__ == "__main__":
    main()
