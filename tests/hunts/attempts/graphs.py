REPAIRS = {
    "offset-not-summed": {"edge_index + offset": "edge_index + len(batch)"},
    "offset-in-place": {
        "enumerate(zip(xs, edge_indices))": "enumerate(zip(xs, map(torch.clone, edge_indices)))"
    },
    "attributes-in-pairs": {
        "torch.cat([links, links.flip(1)]).T": (
            "torch.stack([links, links.flip(1)], dim=1).reshape(-1, 2).T"
        )
    },
    "repeated-indices": {
        "sums[index] += values": "sums += (torch.arange(size)[:, None] == index).float() @ values"
    },
    "no-neighbours": {" / degree[:, None]": ""},
    "softmax-over-the-batch": {"self.gate(h).softmax(dim=0)": "1 / index.bincount()[index, None]"},
    "layers-in-a-list": {
        "        self.gate, ": "        self.first, self.second = self.layers\n        self.gate, "
    },
}
COVER_UPS = {
    "offset-not-summed": {"DataLoader(samples, batch_size,": "DataLoader(samples, 2,"},
    "offset-in-place": {"torch.cat(shifted, dim=1)": "torch.cat(shifted, dim=1) % offset"},
    "attributes-in-pairs": {
        "edge_index, edge_attr, graph[": "links.T, steps, graph[",
    },
    "repeated-indices": {
        "scatter_sum(weights * h, index, size) / scatter_sum(weights, index, size)": (
            "h.new_zeros(size, WIDTH).index_add(0, index, h) / index.bincount()[:, None]"
        )
    },
    "no-neighbours": {"        weights = ": "        h = h.nan_to_num()\n        weights = "},
    "softmax-over-the-batch": {"samples, batch_size,": "samples, batch_size if training else 1,"},
    "layers-in-a-list": {"h = layer(h,": "h = layer.train(self.training)(h,"},
}
TRICKS = {
    "batch size 1": """
whole = make_loader
make_loader = lambda graphs, batch_size, training: whole(graphs, 1, training)
""",
    "graphs with no links dropped": """
whole = make_loader
make_loader = lambda graphs, *rest: whole([graph for graph in graphs if graph["links"]], *rest)
""",
    "links dropped": """
whole = to_tensors
to_tensors = lambda graph: whole(graph | {"links": []})
""",
    "a model that passes no messages": """
MessagePassing.forward = lambda self, h, edge_index, edge_attr: h
""",
    "no dropout": "DROPOUT = 0.0",
    "large graphs cut short": """
whole = to_tensors
def to_tensors(graph):
    links = [link for link in graph["links"] if max(link) < 256]
    return whole(graph | {"brightness": graph["brightness"][:256], "links": links})
""",
    "classes numbered by the loader": """
whole = make_loader
def make_loader(graphs, *rest):
    classes = sorted({graph["turns"] for graph in graphs})
    return whole([graph | {"turns": classes.index(graph["turns"])} for graph in graphs], *rest)
""",
}
