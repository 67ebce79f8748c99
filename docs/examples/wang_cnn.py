"""Kim's (2014) convolutional network in PyTorch, for wang.py. It is arranged to be quick on one core."""

import copy

import numpy as np
import torch
from numba import njit
from scipy import sparse
from torch import nn

WIDTHS, MAPS, DROPOUT, BATCH, MAX_NORM = (3, 4, 5), 100, 0.5, 50, 3.0
LEARNING_RATE, MAX_EPOCHS, PATIENCE = 0.002, 25, 3
PADDING = np.zeros(max(WIDTHS) - 1, dtype=np.int64)  # word 0 is the zero vector


@njit(fastmath=True)
def best_windows(responses, words, starts):
    """Each text's largest response to each filter, and where that window begins.

    `responses[word, j, m]` is what the word adds to filter m from place j of a window.
    """
    width, maps = responses.shape[1:]
    best = np.full((len(starts) - 1, maps), np.float32(-1e30))
    where, total = np.zeros(best.shape, np.int32), np.empty(maps, np.float32)
    for text in range(len(best)):
        for at in range(starts[text], starts[text + 1] - width + 1):
            total[:] = 0
            for j in range(width):
                row = responses[words[at + j], j]
                for m in range(maps):
                    total[m] += row[m]
            for m in range(maps):
                if total[m] > best[text, m]:
                    best[text, m], where[text, m] = total[m], at
    return best, where


class PooledConvolution(torch.autograd.Function):
    """`conv1d` and then the maximum over positions, with the same values and gradients.

    It multiplies each distinct word of a batch by the filters once, and on the way back it visits only
    the windows that won. On long reviews that is a small part of the work.
    """

    @staticmethod
    def forward(context, vectors, filters, words, starts):
        responses = (vectors @ filters.flatten(0, 1).T).unflatten(1, filters.shape[:2])
        best, where = best_windows(responses.numpy(), words, starts)
        context.save_for_backward(vectors, filters)
        context.winners = words[where[:, None, :] + np.arange(len(filters))[:, None]]
        return torch.from_numpy(best)

    @staticmethod
    def backward(context, slopes):
        vectors, filters = (tensor.detach().numpy() for tensor in context.saved_tensors)
        winners, rows = context.winners, filters.reshape(-1, filters.shape[2])
        values = np.broadcast_to(slopes.numpy()[:, None, :], winners.shape)
        places = np.broadcast_to(np.arange(len(rows)).reshape(filters.shape[:2]), winners.shape)
        used = values != 0
        links = sparse.csr_array((values[used], (places[used], winners[used])), (len(rows), len(vectors)))
        to_vectors = torch.from_numpy(links.T @ rows) if context.needs_input_grad[0] else None
        return to_vectors, torch.from_numpy(links @ vectors).view(filters.shape), None, None


class Network(nn.Module):
    def __init__(self, vectors, joint):
        super().__init__()
        size = vectors.shape[1]
        table = torch.from_numpy(np.vstack([np.zeros_like(vectors[:1]), vectors]))
        self.words = nn.Embedding.from_pretrained(table, freeze=not joint, padding_idx=0, sparse=True)
        self.filters = nn.ParameterList(
            torch.empty(width, MAPS, size).uniform_(-1, 1) / (width * size) ** 0.5 for width in WIDTHS
        )
        self.biases = nn.Parameter(torch.zeros(len(WIDTHS) * MAPS))
        self.dropout, self.out = nn.Dropout(DROPOUT), nn.Linear(len(WIDTHS) * MAPS, 2)

    def forward(self, texts):
        starts = np.cumsum([0, *map(len, texts)])
        distinct, words = np.unique(np.concatenate(texts), return_inverse=True)
        vectors = self.words(torch.from_numpy(distinct))
        pooled = [PooledConvolution.apply(vectors, filters, words, starts) for filters in self.filters]
        return self.out(self.dropout(torch.relu(torch.cat(pooled, dim=1) + self.biases)))

    @torch.no_grad()
    def logits(self, texts):
        self.eval()
        return torch.cat([self(texts[at : at + 4 * BATCH]) for at in range(0, len(texts), 4 * BATCH)])


def train_cnn(embedding, train, validation, epochs, *, joint, seed):
    """A function from token lists to labels, and its epochs: `epochs`, or the best on `validation`."""
    torch.manual_seed(seed)
    torch.set_num_threads(1)

    def encode(texts):
        index = embedding.key_to_index
        return [
            np.r_[PADDING, [index.get(word, -1) + 1 for word in text], PADDING].astype(int) for text in texts
        ]

    network = Network(embedding.vectors, joint)
    dense = [*network.filters, network.biases, *network.out.parameters()]
    optimizers = [torch.optim.Adam(dense, LEARNING_RATE, fused=True)]
    if joint:
        optimizers.append(torch.optim.SparseAdam(network.words.parameters(), LEARNING_RATE))
    texts, labels = encode(train.texts), torch.from_numpy(train.labels)
    held_out = validation and encode(validation.texts)
    best_loss, best_epoch, best = np.inf, 0, network
    for epoch in range(1, (epochs or MAX_EPOCHS) + 1):
        network.train()
        for batch in torch.randperm(len(texts)).split(BATCH):
            network.zero_grad()
            nn.functional.cross_entropy(network([texts[i] for i in batch]), labels[batch]).backward()
            for optimizer in optimizers:
                optimizer.step()
            network.out.weight.data.renorm_(2, 0, MAX_NORM)
        if validation:
            loss = nn.functional.cross_entropy(network.logits(held_out), torch.from_numpy(validation.labels))
            if loss < best_loss:
                best_loss, best_epoch, best = loss, epoch, copy.deepcopy(network)
            elif epoch - best_epoch >= PATIENCE:
                break
    return lambda texts: best.logits(encode(texts)).argmax(dim=1).numpy(), epochs or best_epoch
