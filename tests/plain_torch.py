"""An NNRegressor's network rebuilt from stock torch parts, as an independent reference."""

import torch
from torch import nn, optim

ACTIVATIONS = {"relu": nn.ReLU, "elu": nn.ELU, "tanh": nn.Tanh, "sigmoid": nn.Sigmoid}
OPTIMIZERS = {
    "sgd": optim.SGD,
    "adam": optim.Adam,
    "rmsprop": optim.RMSprop,
    "adagrad": optim.Adagrad,
}


def plain_copy(model):
    layers, width = [], model.n_features_in_
    for _ in range(model.hidden_layers):
        layers += [nn.Linear(width, model.neurons), ACTIVATIONS[model.activation]()]
        width = model.neurons
    plain = nn.Sequential(*layers, nn.Linear(width, 1))
    weights = model.net_.module_.weights.detach().to(torch.float32, copy=True)
    nn.utils.vector_to_parameters(weights, plain.parameters())
    return plain
