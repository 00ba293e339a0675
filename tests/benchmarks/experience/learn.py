"""Learn the shipped weights from the recordings: ``python -m tests.benchmarks.experience.learn``.

sk_egonn/experience/network.py describes the model. A task's coefficients are the sum of a part for
its kind and metric, the effects of its size, a part of its own, and one for it and the metric.
"""

import argparse
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import torch
from torch import nn

import sk_egonn.experience
from sk_egonn.experience.families import recognise
from sk_egonn.experience.network import METRICS, N_SIZES, Network, descriptors
from sk_egonn.experience.shape import Shape

from .record import PLANS, RECORDINGS, read

WEIGHTS = Path(sk_egonn.experience.__file__).with_name("weights")
# For each network: its recordings, with their estimators and the parameter that `length` is.
NETWORKS = {
    "boosting": {
        "lightgbm": ("lightgbm", "LGBMRegressor", "LGBMClassifier", "n_estimators"),
        "xgboost": ("xgboost", "XGBRegressor", "XGBClassifier", "n_estimators"),
        "hist_gradient_boosting": (
            "sklearn.ensemble",
            "HistGradientBoostingRegressor",
            "HistGradientBoostingClassifier",
            "max_iter",
        ),
    },
    "forest": {
        name: ("sklearn.ensemble", f"{stem}Regressor", f"{stem}Classifier", "n_estimators")
        for name, stem in [("random_forest", "RandomForest"), ("extra_trees", "ExtraTrees")]
    },
    "support_vectors": {"support_vectors": ("sklearn.svm", "SVR", "SVC", "unused")},
    "perceptron": {
        "perceptron": ("sklearn.neural_network", "MLPRegressor", "MLPClassifier", "max_iter")
    },
}
# These were chosen by the error on tasks that were left out.
WIDTH, N_SHAPES = 64, 16
STEPS, BATCH = 2000, 512
DECAY, SHRINKAGE = 0.05, 0.01  # of the network's weights, and of the tasks' own coefficients
EFFECTS_SHRINKAGE = 10  # times that of a task's own coefficients
WORST = 0.97  # the quantile of a task's gaps at which they are cut off
SHARES = "max_features", "max_samples"


def shape_of(row):
    return Shape(row["rows"], row["columns"], 1, max(row["classes"], 2), 1)


def with_inputs(name, library, regressor, classifier, length, folder):
    """A recording, with each row's settings as the product itself would read them."""
    table, inputs = read(name, folder), []
    known = [recognise(getattr(import_module(library), kind)()) for kind in (regressor, classifier)]
    for row in table.to_dict("records"):
        family, settings = known[row["classes"] > 0]
        values = {key: row[key] for key in PLANS[name].space} | {length: row["length"]}
        values |= {key: float(values[key]) for key in SHARES if key in values}
        if "width" in values:
            values["hidden_layer_sizes"] = (values["width"],) * values["layers"]
        inputs.append(family.learned.inputs(settings.changed(values), shape_of(row)))
    table = table.reindex(columns=[*table.columns.difference(METRICS), *METRICS])
    return table.assign(inputs=inputs, recording=name)


def gaps(losses):
    distances = losses.clip(upper=1e6) - losses.min()
    found = np.log1p(distances / distances[distances > 0].quantile(0.25))
    return found.clip(upper=found.quantile(WORST))


def examples(network, folder=RECORDINGS):
    parts = [with_inputs(name, *about, folder) for name, about in NETWORKS[network].items()]
    table = pd.concat(parts, ignore_index=True)
    table[list(METRICS)] = table.groupby("task")[list(METRICS)].transform(gaps)
    return table


class Model(nn.Module):
    def __init__(self, n_inputs, described):
        super().__init__()
        self.described, self.kinds = described, (described[:, -1] > 0).long()
        self.first, self.second = nn.Linear(n_inputs, WIDTH), nn.Linear(WIDTH, WIDTH)
        self.shapes, self.costs = nn.Linear(WIDTH, N_SHAPES), nn.Linear(WIDTH, 2 + N_SIZES)

        def small(*size):
            return nn.Parameter(0.1 * torch.randn(*size, N_SHAPES))

        self.by_kind, self.by_task = small(2, len(METRICS)), small(len(described), 1)
        self.by_both = small(len(described), len(METRICS))
        self.shared_effects, self.own_effects = small(N_SIZES), small(2, N_SIZES)

    def effects(self):
        return self.shared_effects + self.own_effects

    def coefficients(self):
        """(n_tasks, n_metrics, n_shapes). The first shape is common to all."""
        sized = self.described[:, None, :N_SIZES] @ self.effects()[self.kinds]
        return (
            torch.eye(self.by_kind.shape[-1])[0]
            + self.by_kind[self.kinds]
            + sized
            + self.by_task
            + self.by_both
        )

    def penalty(self):
        own = self.by_task.square().sum() + self.by_both.square().sum()
        effects = self.shared_effects.square().sum() + 4 * self.own_effects.square().sum()
        return (own + EFFECTS_SHRINKAGE * effects + self.by_kind.square().sum()) / len(
            self.described
        )

    def forward(self, inputs, tasks):
        hidden = nn.functional.silu(self.second(nn.functional.silu(self.first(inputs))))
        found = (self.coefficients()[tasks] * self.shapes(hidden)[:, None]).sum(dim=-1)
        costs = self.costs(hidden)
        return found, costs[:, 0] + (costs[:, 1:] * self.described[tasks]).sum(dim=-1)


def learn(table, seed=0):
    torch.manual_seed(seed)
    facts = table.drop_duplicates("task").to_dict("records")
    described = np.array([descriptors(shape_of(row), row["classes"] > 0) for row in facts])
    tasks = torch.tensor(pd.factorize(table["task"])[0])
    inputs, targets, seconds = (
        torch.tensor(np.array(values), dtype=torch.float32)
        for values in (table["inputs"].tolist(), table[list(METRICS)], table["seconds"].clip(1e-4))
    )
    model = Model(inputs.shape[1], torch.tensor(described, dtype=torch.float32))
    layers = [weights for name, weights in model.named_parameters() if name.endswith(".weight")]
    rest = [weights for name, weights in model.named_parameters() if not name.endswith(".weight")]
    groups = [{"params": layers, "weight_decay": DECAY}, {"params": rest, "weight_decay": 0}]
    adam = torch.optim.AdamW(groups, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(adam, 0.02, total_steps=STEPS)
    for _ in range(STEPS):
        rows = torch.randint(len(inputs), (BATCH,))
        found, costs = model(inputs[rows], tasks[rows])
        # Errors count most where the settings are good.
        weights = ~targets[rows].isnan() / (0.5 + found.detach().clip(0))
        weights /= weights.count_nonzero(dim=1)[:, None].clip(1)
        misses = nn.functional.smooth_l1_loss(
            found, targets[rows].nan_to_num(), reduction="none", beta=0.2
        )
        slowness = (costs - seconds[rows].log()).nan_to_num().abs().mean()
        adam.zero_grad()
        ((weights * misses).sum() / BATCH + 0.1 * slowness + SHRINKAGE * model.penalty()).backward()
        adam.step()
        schedule.step()
    is_recorded = table.groupby("task", sort=False)[list(METRICS)].count().to_numpy() > 0
    return exported(model, described, *np.nonzero(is_recorded))


@torch.no_grad()
def exported(model, described, tasks, metrics):
    layers = model.first, model.second, model.shapes, model.costs
    matrices = [np.vstack([layer.weight.T, layer.bias]) for layer in layers]
    coefficients = model.coefficients().numpy()[tasks, metrics]
    arrays = [*matrices, model.effects().numpy(), coefficients, described[tasks], metrics]
    return Network(*(array.astype(np.float32) for array in arrays))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", default=list(NETWORKS), choices=list(NETWORKS))
    parser.add_argument("--folder", type=Path, default=RECORDINGS)
    args = parser.parse_args()
    for name in args.only:
        np.savez(WEIGHTS / f"{name}.npz", **learn(examples(name, args.folder))._asdict())


if __name__ == "__main__":
    main()
