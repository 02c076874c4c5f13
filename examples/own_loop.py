"""A training loop of your own, on this package's data. From the checkout:

python -m examples.own_loop materials/
"""

import sys

import torch
from torch.utils.data import DataLoader

from examples.own_network import TinyNetwork
from svbrdf.data.dataset import MaterialDataset


def fit(dataset: MaterialDataset, epochs: int) -> list[float]:
    network, losses = TinyNetwork(), []
    optimizer = torch.optim.Adam(network.parameters(), 3e-3)
    loader = DataLoader(dataset, batch_size=4, shuffle=True, num_workers=2, persistent_workers=True)
    for _ in range(epochs):
        for photos, truth in loader:
            pairs = zip(network(photos).maps, truth.maps, strict=True)
            loss = torch.stack([(ours - theirs).abs().mean() for ours, theirs in pairs]).sum()
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            losses.append(loss.item())
    return losses


if __name__ == "__main__":
    print(*fit(MaterialDataset(sys.argv[1:], "cpu", photos=2), epochs=3), sep="\n")
