"""Graphs batched into one large graph, with message passing and attention pooling."""

from collections import Counter
from itertools import combinations
from operator import sub
from random import Random
from typing import Any

import torch

from course_lib.hunts.parts import Fault, Pipeline, Symptom, promise, require

STATEMENT = """
This pipeline learns which way up a picture is: turned by 0, 1, 2 or 3 quarter turns. The graphs
are derived from Fashion-MNIST's shoes. Each bright patch of a picture is a node, and patches that
share a side are linked. A graph is a dict with the nodes' `brightness` `[n]` and `positions`
`[n, 2]`, a list of `links`, each a pair of node numbers that is given once, and its `turns`.

- `make_loader(graphs, batch_size, training)` joins each batch into one large graph. For its `N`
  nodes it has the brightness `x` `[N, 1]`, and `batch` `[N]`, the index of each node's graph. For
  its `E` edges it has `edge_index` `[2, E]`, sources above targets, and `edge_attr` `[E, 2]`. For
  its `B` graphs it has the turns, `y` `[B]`.
- `GraphNet()` takes such a batch, and gives each graph a score for each number of turns.
"""

SET_UP = """
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader

from course_lib import data


def make_graph(picture, turns):
    patches = F.avg_pool2d(picture.rot90(turns)[None] / 255, 4)[0]
    positions = (patches > 0.2).nonzero().float()
    links = (torch.cdist(positions, positions, p=1) == 1).triu().nonzero().tolist()
    brightness = patches[patches > 0.2]
    return {"brightness": brightness, "positions": positions, "links": links, "turns": turns}


pictures, kinds, _ = data.fashion_images()
shoes = [picture for picture, kind in zip(pictures, kinds) if kind in (5, 7, 9)]
all_graphs = [make_graph(picture, turns) for picture in shoes for turns in range(4)]
all_graphs = [graph for graph in all_graphs if graph["links"]]
train_graphs, valid_graphs = all_graphs[:800], all_graphs[-300:]


def train(model, loader, epochs):
    optimizer = torch.optim.Adam(model.train().parameters(), lr=0.01)
    for _ in range(epochs):
        for batch in loader:
            optimizer.zero_grad()
            F.cross_entropy(model(batch), batch["y"]).backward()
            optimizer.step()
    return model.eval()


@torch.no_grad()
def score(model, loader):
    return torch.cat([model(batch) for batch in loader])
"""

CODE = """
WIDTH, DROPOUT = 32, 0.05


def to_tensors(graph):
    links = torch.tensor(graph["links"], dtype=torch.long).reshape(-1, 2)
    steps = graph["positions"][links[:, 1]] - graph["positions"][links[:, 0]]
    edge_index = torch.cat([links, links.flip(1)]).T
    edge_attr = torch.cat([steps, -steps])
    return graph["brightness"][:, None], edge_index, edge_attr, graph["turns"]


def collate(samples):
    xs, edge_indices, edge_attrs, ys = zip(*samples)
    shifted, batch, offset = [], [], 0
    for i, (x, edge_index) in enumerate(zip(xs, edge_indices)):
        edge_index = edge_index + offset
        shifted.append(edge_index)
        batch += [i] * len(x)
        offset += len(x)
    nodes = {"x": torch.cat(xs), "batch": torch.tensor(batch)}
    edges = {"edge_index": torch.cat(shifted, dim=1), "edge_attr": torch.cat(edge_attrs)}
    return {**nodes, **edges, "y": torch.tensor(ys)}


def make_loader(graphs, batch_size, training):
    samples = [to_tensors(graph) for graph in graphs]
    return DataLoader(samples, batch_size, shuffle=training, collate_fn=collate)


def scatter_sum(values, index, size):
    sums = values.new_zeros(size, values.shape[1])
    sums.index_add_(0, index, values)
    return sums


class MessagePassing(nn.Module):
    def __init__(self):
        super().__init__()
        self.node, self.edge = nn.Linear(WIDTH, WIDTH), nn.Linear(2, WIDTH)
        self.update = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.LayerNorm(WIDTH), nn.ReLU())
        self.dropout = nn.Dropout(DROPOUT)

    def forward(self, h, edge_index, edge_attr):
        source, target = edge_index
        messages = self.node(h)[source] * self.edge(edge_attr)
        degree = target.bincount(minlength=len(h)).clamp(min=1)
        around = scatter_sum(messages, target, len(h)) / degree[:, None]
        return self.dropout(self.update(torch.cat([h, around], dim=1)))


class GraphNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.embed = nn.Linear(1, WIDTH)
        self.layers = nn.ModuleList(MessagePassing() for _ in range(2))
        self.gate, self.head = nn.Linear(WIDTH, 1), nn.Linear(WIDTH, 4)

    def forward(self, batch):
        h, index, size = self.embed(batch["x"]), batch["batch"], len(batch["y"])
        for layer in self.layers:
            h = layer(h, batch["edge_index"], batch["edge_attr"])
        weights = self.gate(h).sigmoid()
        pooled = scatter_sum(weights * h, index, size) / scatter_sum(weights, index, size)
        return self.head(pooled)
"""

Graph = dict[str, Any]


def _graphs(rng: Random, count: int) -> list[Graph]:
    """One is a single node, and one has nodes but no links. In the rest, the last node has none.

    No two nodes are equally bright, so a node is known in a batch by its brightness. One is black.
    """
    sizes = [rng.randint(5, 9) for _ in range(count)]
    sizes[1] = 1
    shades = iter([0, *rng.sample(range(1, 256), sum(sizes) - 1)])
    graphs = []
    for number, size in enumerate(sizes):
        pairs = [] if number in (1, 3) else rng.sample([*combinations(range(size - 1), 2)], size)
        places = [divmod(cell, 4) for cell in rng.sample(range(16), size)]
        graph = {
            "brightness": torch.tensor([next(shades) / 256 for _ in range(size)]),
            "positions": torch.tensor(places).float(),
            "links": [list(pair) for pair in pairs],
            "turns": rng.randrange(4),
        }
        graphs.append(graph)
    return graphs


def _chain(size: int) -> Graph:
    """Its links run from the higher number to the lower, and its first node has none."""
    steps = torch.arange(size).float()
    return {
        "brightness": (2 * steps + 1) / 1024,
        "positions": torch.stack([steps % 7, steps // 7], dim=1),
        "links": [[node, node - 1] for node in range(2, size)],
        "turns": 3,
    }


def _nodes(loader: Any) -> list[tuple[list[float], int]]:
    """Each graph's nodes, and its label."""
    return [
        (sorted(batch["x"][batch["batch"] == number, 0].tolist()), int(turns))
        for batch in loader
        for number, turns in enumerate(batch["y"])
    ]


def _wanted_edges(graph: Graph) -> list[tuple[float, ...]]:
    shades, places = graph["brightness"].tolist(), graph["positions"].tolist()
    ends = [pair for a, b in graph["links"] for pair in ((a, b), (b, a))]
    return [(shades[a], shades[b], *map(sub, places[b], places[a])) for a, b in ends]


def _edges(batch: Any) -> list[tuple[float, ...]]:
    shades = dict(enumerate(batch["x"][:, 0].tolist()))
    ends = zip(batch["edge_index"].T.tolist(), batch["edge_attr"].tolist())
    return [(shades.get(a, -1), shades.get(b, -1), *step) for (a, b), step in ends]


def _renumbered(graph: Graph, rng: Random) -> Graph:
    """The same graph, with its nodes and links in another order."""
    order = rng.sample(range(len(graph["brightness"])), len(graph["brightness"]))
    links = [[order.index(b), order.index(a)] for a, b in reversed(graph["links"])]
    return (
        graph | {key: graph[key][order] for key in ("brightness", "positions")} | {"links": links}
    )


@torch.no_grad()
def _scores(parts: Any, model: Any, graphs: list[Graph], batch_size: int) -> torch.Tensor:
    return torch.cat([model(batch) for batch in parts.make_loader(graphs, batch_size, False)])


@promise(
    "An epoch holds every graph once, in batches of `batch_size`, each with all of its nodes and "
    "its own `y`. Only the last batch may be shorter. Training mixes the graphs anew in every "
    "epoch. Otherwise they come in order."
)
def _every_graph_once(parts: Any, rng: Random) -> None:
    # One graph comes twice, and no graph has 0 turns.
    graphs: list[dict[str, Any]] = [
        graph | {"turns": graph["turns"] or 2} for graph in _graphs(rng, 11)
    ]
    graphs += [_chain(300), graphs[0]]
    wanted = [(sorted(graph["brightness"].tolist()), graph["turns"]) for graph in graphs]
    for training in (False, True):
        loader = parts.make_loader(graphs, 5, training)
        sizes = [len(batch["y"]) for batch in loader]
        require(sizes == [5, 5, 3], f"13 graphs at batch size 5 came in batches of {sizes}.")
        epochs = [_nodes(loader) for _ in range(4 if training else 1)]
        for epoch in epochs:
            missing = sum(graph not in epoch for graph in wanted)
            require(not missing, f"{missing} of 13 graphs did not arrive like that.")
        require(training or epochs[0] == wanted, "the graphs came in another order.")
    is_mixed = any(sorted(epoch[:5]) != sorted(epochs[0][:5]) for epoch in epochs)
    require(is_mixed, "four training epochs began with the same batch.")


@promise(
    "In every epoch, each link becomes two edges between the same two nodes, one each way, and "
    "there are no others. An edge's `edge_attr` is its target's position minus its source's."
)
def _links_become_edges(parts: Any, rng: Random) -> None:
    graphs = _graphs(rng, 10)
    graphs.insert(6, _chain(130))
    graphs.append(graphs.pop(3))  # The last batch has no links at all.
    wanted = Counter(edge for graph in graphs for edge in _wanted_edges(graph))
    for training in (False, True):
        loader = parts.make_loader(graphs, 5, training)
        for number in (1, 2):
            got = Counter(edge for batch in loader for edge in _edges(batch))
            missing, total = (wanted - got).total(), wanted.total()
            require(not missing, f"{missing} of {total} edges were not so in epoch {number}.")
            require(got == wanted, f"{total // 2} links became {got.total()} edges.")


@promise("Any graph with a node gets finite scores and finite gradients.")
def _scores_are_finite(parts: Any, rng: Random) -> None:
    graphs, model = _graphs(rng, 6), parts.GraphNet().eval()
    (batch,) = parts.make_loader(graphs, 6, False)
    scores = model(batch)
    broken = int((~scores.isfinite()).any(dim=1).sum())
    require(not broken, f"{broken} of 6 graphs got a score that is not finite.")
    scores.square().sum().backward()
    gradients = [weight.grad for weight in model.parameters() if weight.grad is not None]
    require(all(g.isfinite().all() for g in gradients), "a gradient was not finite.")


@promise("Dropout varies the scores in training mode. In evaluation mode they never vary.")
def _dropout_only_in_training(parts: Any, rng: Random) -> None:
    (batch,), model = parts.make_loader(_graphs(rng, 8), 8, False), parts.GraphNet()
    for training in (False, True):
        with torch.no_grad():
            first, second = model.train(training)(batch), model(batch)
        gap = float((first - second).abs().max())
        if training:
            require(gap > 1e-5, "two passes in training mode gave the same scores.")
        else:
            gap = max(gap, float((first - model(batch).detach()).abs().max()))
            require(gap < 1e-5, f"a score moved by {gap:.2g} between two evaluations.")


@promise(
    "A graph's scores do not depend on the rest of its batch, nor on the order in which its nodes "
    "and links are listed."
)
def _scores_are_the_graphs_own(parts: Any, rng: Random) -> None:
    graphs, model = _graphs(rng, 6), parts.GraphNet().eval()
    together = _scores(parts, model, graphs, 6)
    gap = float((_scores(parts, model, graphs, 1) - together).abs().max())
    require(gap < 1e-4, f"a score moved by {gap:.2g} between a batch of 6 and a batch of 1.")
    renumbered = [_renumbered(graph, rng) for graph in graphs]
    gap = float((_scores(parts, model, renumbered, 6) - together).abs().max())
    require(gap < 1e-4, f"a score moved by {gap:.2g} when the graphs were listed in another order.")


def _weights_behind(scores: torch.Tensor) -> set[int]:
    """The ids of the tensors that `backward` would give a gradient."""
    steps: list[Any] = [scores.grad_fn]
    seen = set()
    while steps:
        if (step := steps.pop()) is not None and step not in seen:
            seen.add(step)
            steps += [earlier for earlier, _ in step.next_functions]
    return {id(step.variable) for step in seen if hasattr(step, "variable")}


@promise(
    "A graph's scores depend on each of its nodes, and on the directions of its edges. Every "
    "weight that goes into them is among the model's `parameters()`, so that it is trained."
)
def _everything_counts(parts: Any, rng: Random) -> None:
    star: dict[str, Any] = {
        "brightness": torch.tensor(rng.sample(range(2, 7), 5)) / 6,
        "positions": torch.tensor([[1.0, 1], [0, 1], [1, 0], [1, 3], [3, 2]]),
        "links": [[0, leaf] for leaf in range(1, 5)],
        "turns": 0,
    }
    unlinked = _graphs(rng, 4)[3]
    # A small step, or a model that reads one node only might turn to the changed one.
    pairs = [(star, star | {"brightness": star["brightness"] - step}) for step in torch.eye(5) / 64]
    pairs.append((unlinked, unlinked | {"brightness": unlinked["brightness"] / 4}))
    pairs.append((star, star | {"positions": -star["positions"]}))
    (batch,) = parts.make_loader([graph for pair in pairs for graph in pair], 14, False)
    model = parts.GraphNet().eval()
    scores = model(batch)
    *darkened, turned = (scores[::2] - scores[1::2]).abs().amax(dim=1).tolist()
    require(min(darkened) > 1e-6, "darkening a node changed none of its graph's scores.")
    require(turned > 1e-6, "turning a graph round changed none of its scores.")
    strays = _weights_behind(scores) - {id(weight) for weight in model.parameters()}
    require(not strays, "some weights were missing from `parameters()`.")


LOW_ACCURACY = Symptom(
    report="A network of this size should tell which way up a shoe is 75% to 80% of the time. "
    "Ours is far behind.",
    cell="""
torch.manual_seed(0)
model = train(GraphNet(), make_loader(train_graphs, 32, training=True), epochs=5)
guesses = score(model, make_loader(valid_graphs, 32, training=False)).argmax(-1)
accuracy = (guesses == torch.tensor([graph["turns"] for graph in valid_graphs])).float().mean()
print(f"validation accuracy: {accuracy:.0%}")
""",
    figure="accuracy",
    healthy=0.76,
    words="Validation accuracy was {faulty:.0%}, against {healthy:.0%}.",
)
SERVED_DIFFERENTLY = Symptom(
    report="Our service scores one graph at a time, and an audit scores the same graphs again in "
    "batches. The weights are the same, but the audit keeps finding other probabilities.",
    cell="""
torch.manual_seed(0)
model = train(GraphNet(), make_loader(train_graphs, 32, training=True), epochs=2)
served = score(model, make_loader(valid_graphs, 1, training=False)).softmax(-1)
audited = score(model, make_loader(valid_graphs, 32, training=False)).softmax(-1)
flagged = ((served - audited).abs().amax(-1) > 0.001).float().mean().item()
print(f"the audit flags {flagged:.0%} of {len(valid_graphs)} graphs")
""",
    figure="flagged",
    words="The audit flagged {faulty:.0%} of the graphs.",
)
NAN_LOSS = Symptom(
    report="The validation loss is `nan`. A lower learning rate does not help, and the data "
    "has no `nan` in it.",
    cell="""
torch.manual_seed(0)
model = train(GraphNet(), make_loader(train_graphs, 32, training=True), epochs=4)
scores = score(model, make_loader(valid_graphs, 32, training=False))
loss = F.cross_entropy(scores, torch.tensor([graph["turns"] for graph in valid_graphs])).item()
print(f"validation loss: {loss:.2f}")
""",
    figure="loss",
    healthy=0.9,
    words="The validation loss was {faulty}, against {healthy}.",
)
LATE_CRASH = Symptom(
    report="Our smoke test trains for one epoch, and passes. The real run stops in the model, with "
    "an index that is out of range.",
    cell="""
torch.manual_seed(0)
model, loader = GraphNet(), make_loader(train_graphs, 32, training=True)
for epoch in range(1, 4):
    train(model, loader, epochs=1)
    print(f"epoch {epoch} done")
""",
)

FAULTS = [
    Fault(
        name="offset-not-summed",
        kind="alignment",
        lesson="13",
        edit={"offset += len(x)": "offset = len(x)"},
        symptom=LOW_ACCURACY,
        shows=0.25,
        experiment="Score one graph alone, then as the second of a batch, then as the third.",
        stage="For each edge of a batch, look up which graph its two ends belong to.",
        cause="Each graph's edges were shifted by the size of the graph before it, and not by all "
        "the nodes before it.",
        cost="From the third graph on, edges land among the first graphs' nodes. A test with two "
        "graphs passes, and no index is ever out of range.",
        source="https://github.com/deepchem/deepchem/pull/3291",
    ),
    Fault(
        name="offset-in-place",
        kind="shared-state",
        lesson="05",
        edit={"edge_index = edge_index + offset": "edge_index += offset"},
        symptom=LATE_CRASH,
        shows="out of bounds",
        experiment="Go through one loader twice with no model, and compare each batch's largest "
        "index with its number of nodes.",
        stage="The model is sound. Collate the same few samples twice, and compare the results.",
        cause="`+=` added the offset to the stored edges, so each epoch's offset came on top of "
        "the last one's.",
        cost="The first epoch is right, and the error comes later and from another place. Workers "
        "that restart each epoch hide it.",
        source="",
    ),
    Fault(
        name="attributes-in-pairs",
        kind="order",
        lesson="13",
        edit={
            "torch.cat([steps, -steps])": "torch.stack([steps, -steps], dim=1).reshape(-1, 2)",
        },
        symptom=LOW_ACCURACY,
        shows=0.42,
        experiment="Make a graph of three nodes and two links, and work out its batch on paper.",
        stage="One graph alone shows it. Print each of its edges beside that edge's `edge_attr`.",
        cause="The edges came as all the links and then all their reverses. The attributes came in "
        "pairs, each link followed by its reverse.",
        cost="The shapes agree, but most edges carry another edge's direction.",
        source="https://github.com/danielegrattarola/spektral/issues/199",
    ),
    Fault(
        name="repeated-indices",
        kind="coverage",
        lesson="13",
        edit={"sums.index_add_(0, index, values)": "sums[index] += values"},
        symptom=LOW_ACCURACY,
        shows=0.4,
        experiment="List one graph's nodes or links in another order, and score it again.",
        stage="The batches are right. Try each step of the model on numbers that you can add in "
        "your head.",
        cause="`sums[index] += values` reads, adds and writes once. Where an index repeats, only "
        "one of its values is kept.",
        cost="A node hears from one neighbour, and a graph is judged by one node.",
        source="https://github.com/pytorch/pytorch/issues/60846",
    ),
    Fault(
        name="no-neighbours",
        kind="lengths",
        lesson="13",
        edit={
            "target.bincount(minlength=len(h)).clamp(min=1)": "target.bincount(minlength=len(h))"
        },
        symptom=NAN_LOSS,
        shows=float("nan"),
        experiment="Score the graphs one at a time with an untrained model. What do those that "
        "fail have in common?",
        stage="The batches are right. Follow one such graph through the model, to the first `nan`.",
        cause="A node with no links has a degree of 0, so the mean of its messages was 0 / 0.",
        cost="One such node makes its batch's loss `nan`, and after that step the weights are too.",
        source="https://github.com/MrLeeeee/GCN-GAT-and-Graphsage/issues/3",
    ),
    Fault(
        name="softmax-over-the-batch",
        kind="mask",
        lesson="13",
        edit={
            "self.gate(h).sigmoid()": "self.gate(h).softmax(dim=0)",
            " / scatter_sum(weights, index, size)": "",
        },
        symptom=SERVED_DIFFERENTLY,
        shows=1.0,
        experiment="Score one graph alone, and then in a batch with nine copies of itself.",
        stage="The batches are right. Compare that graph's vectors after each step of the model.",
        cause="The pooling weights summed to 1 over all the nodes of the batch, and not over each "
        "graph's. In a joined graph, axis 0 runs through every sample.",
        cost="At batch size 32 a graph's vector is on average a 32nd of what it is alone, and its "
        "batch mates decide by how much.",
        source="https://github.com/danielegrattarola/spektral/issues/302",
    ),
    Fault(
        name="layers-in-a-list",
        kind="randomness",
        lesson="16",
        edit={
            "nn.ModuleList(MessagePassing() for _ in range(2))": (
                "[MessagePassing() for _ in range(2)]"
            )
        },
        symptom=SERVED_DIFFERENTLY,
        shows=1.0,
        experiment="Before you blame the batch size, score the same batch twice.",
        stage="The batches are the same each time. After `model.eval()`, which mode is each part "
        "of the model in?",
        cause="The layers were kept in a plain list, where a module does not look for its parts. "
        "`model.eval()` never reached their dropout, and the optimizer never got their weights.",
        cost="Every prediction is noisy, and it looks like a fault in batching, because any two "
        "runs differ. The layers keep their random weights, and are missing from a checkpoint.",
        source="https://github.com/namisan/mt-dnn/issues/45",
    ),
]

PIPELINE = Pipeline(
    title="Which way up is this graph?",
    lesson="13",
    statement=STATEMENT,
    set_up=SET_UP,
    code=CODE,
    parts=("make_loader", "GraphNet"),
    promises=[
        _every_graph_once,
        _links_become_edges,
        _scores_are_finite,
        _dropout_only_in_training,
        _scores_are_the_graphs_own,
        _everything_counts,
    ],
    faults=FAULTS,
    pairs=[
        ("offset-not-summed", "layers-in-a-list"),
        ("softmax-over-the-batch", "attributes-in-pairs"),
    ],
)
