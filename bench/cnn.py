"""The PyTorch convolutional network that images.py uses as the baseline for Preference Net."""

import math
from typing import Self

import numpy as np
import torch
from torch import nn

from labelrank.utils._threads import get_thread_count
from labelrank.utils._typing import FloatArray, IntArray

BATCH_SIZE = 128


class CNN:
    """A classifier of grayscale images with pixel values from 0 to 255.

    It has two 3 x 3 convolutions with 32 and 64 channels, each followed by max pooling, batch
    normalization and ReLU, and then a dense layer of 128 units.
    """

    def __init__(self, epochs: int = 5, random_state: int = 0) -> None:
        self.epochs, self.random_state = epochs, random_state

    def fit(self, X: FloatArray, y: IntArray) -> Self:
        torch.set_num_threads(get_thread_count())
        torch.manual_seed(self.random_state)
        layers: list[nn.Module] = []
        for in_channels, out_channels in (1, 32), (32, 64):
            convolution = nn.Conv2d(in_channels, out_channels, 3, padding=1)
            layers += [convolution, nn.MaxPool2d(2), nn.BatchNorm2d(out_channels), nn.ReLU()]
        dense = nn.Linear(64 * (X.shape[1] // 4) * (X.shape[2] // 4), 128)
        layers += [nn.Flatten(), dense, nn.ReLU(), nn.Linear(128, int(y.max()) + 1)]
        self.network = nn.Sequential(*layers).to(memory_format=torch.channels_last)

        images, classes = self._to_tensor(X), torch.tensor(y).long()
        optimizer = torch.optim.AdamW(self.network.parameters(), fused=True)
        n_steps = self.epochs * math.ceil(len(X) / BATCH_SIZE)
        scheduler = torch.optim.lr_scheduler.OneCycleLR(optimizer, 0.003, total_steps=n_steps)
        for _ in range(self.epochs):
            for rows in torch.randperm(len(X)).split(BATCH_SIZE):
                optimizer.zero_grad()
                nn.functional.cross_entropy(self.network(images[rows]), classes[rows]).backward()
                optimizer.step()
                scheduler.step()
        self.network.eval()
        return self

    def predict(self, X: FloatArray) -> IntArray:
        with torch.inference_mode():
            batches = self._to_tensor(X).split(BATCH_SIZE)
            return torch.cat([self.network(batch).argmax(1) for batch in batches]).numpy()

    @staticmethod
    def _to_tensor(X: FloatArray) -> torch.Tensor:
        return torch.tensor(X[:, None].astype(np.float32) / 255)
