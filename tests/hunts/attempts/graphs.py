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
    "dropout-always-on": {
        "F.dropout(pooled, p=DROPOUT)": "self.drop(pooled)",
        "        self.embed = ": "        self.drop = nn.Dropout(DROPOUT)\n        self.embed = ",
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
    "dropout-always-on": {"= 32, 0.1": "= 32, 0.0"},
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
}
