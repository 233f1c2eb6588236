"""A training step of the site network, beside the same model in PyTorch: pytorch_twin.py DATA_DIR

It needs `pip install torch`. Both get prepared batches and one thread, and their gradients agree.
"""

import sys
import time
import timeit
from pathlib import Path

import numpy as np
import torch
from torch.nn import functional

import orbifield as of
from orbifield._threads import blas_threads
from orbifield.descriptors.fingerprint.graph import build_site_graph
from orbifield.estimators.features import GraphFeatures
from orbifield.estimators.network.layers import Pass, initial_weights

CRYSTALS, WIDTH, DEPTH, STEPS = 400, 128, 2, 20


def torch_loss(weights, inputs, bonds, means, owners):
    state = inputs @ weights["input"]
    for block in range(DEPTH + 1):
        if block == DEPTH:
            state = means @ state
        joined = functional.rms_norm(state, (WIDTH,), eps=1e-6)
        if block < DEPTH:
            sent = joined @ weights[f"send{block}"]
            received = (bonds @ sent).reshape(len(sent), -1)
            joined = torch.cat([joined, received, (means @ sent)[owners]], dim=1)
        values, gates = (joined @ weights[f"up{block}"] + weights[f"bias{block}"]).chunk(2, dim=1)
        ramp = (gates + torch.sqrt(gates * gates + 0.25)) / 2
        state = state + (values * ramp) @ weights[f"down{block}"]
    return (state @ weights["output"] + weights["output_bias"]).sum()


def as_sparse(matrix):
    return torch.tensor(matrix, dtype=torch.float32).to_sparse_csr()


def main(data: Path) -> None:
    graph = build_site_graph(of.read(data / "latx.extxyz.gz")[::15][:CRYSTALS])[0]
    means = GraphFeatures(graph, np.arange(len(graph)), None, np.empty(0)).subgraph()[1]
    rng, n = np.random.default_rng(0), len(graph.weights)
    inputs = rng.normal(size=(n, 300)).astype(np.float32)
    shapes = initial_weights(300, 1, WIDTH, DEPTH, rng)
    ours = {name: rng.normal(0, 0.05, w.shape).astype(np.float32) for name, w in shapes.items()}
    theirs = {name: torch.tensor(w, requires_grad=True) for name, w in ours.items()}
    centres = np.arange(n).repeat(np.diff(graph.edge_offsets))
    bonds = np.zeros((n, graph.edge_channels.shape[1], n), np.float32)
    bonds[centres, :, centres + graph.edge_steps] = 3 * graph.edge_channels
    batch = as_sparse(bonds.reshape(-1, n)), as_sparse(means.toarray()), torch.tensor(graph.owners)
    pull = np.ones((len(graph), 1), np.float32)

    def by_torch():
        loss = torch_loss(theirs, torch.from_numpy(inputs), *batch)
        return torch.autograd.grad(loss, list(theirs.values()))[0].numpy()

    def by_us():
        return Pass(ours, inputs, graph, means).gradients(pull)["input"]

    np.testing.assert_allclose(by_us(), by_torch(), atol=1e-3)
    for name, step in (("orbifield", by_us), ("PyTorch", by_torch)):
        seconds = min(timeit.repeat(step, timer=time.process_time, number=1, repeat=STEPS))
        print(f"{name}: {1e3 * seconds:.1f} ms for {n:,} sets of equivalent sites")


if __name__ == "__main__":
    torch.set_num_threads(1)
    with blas_threads(1):
        main(Path(sys.argv[1]))
