"""A small known problem, and each feature as a change to it. A new feature joins `FEATURES`."""

import inspect
from concurrent.futures import Executor, Future
from functools import partial

import numpy as np
import pandas as pd
from sklearn.svm import SVC

import sk_egonn as sk

from .helpers import SQUARE

PARTS = pd.DataFrame({"size": [1.0, 2.0, 3.0, 4.0], "age": [3, 1, 4, 1]}, index=list("abcd"))
FEATURES = {}


def feature(change):
    FEATURES[change.__name__] = change
    return change


class Shuffler(Executor):
    """Workers whose calls overlap, and end in an order that a seed fixes, as threads' do not."""

    def __init__(self, size, n_calls, rng):
        self.size, self.n_left, self.rng, self.running = size, n_calls, rng, []

    def submit(self, fn, /, *args):
        self.running.append((submitted := Future(), partial(fn, *args)))
        self.n_left -= 1
        while len(self.running) >= (self.size if self.n_left else 1):
            future, call = self.running.pop(self.rng.integers(len(self.running)))
            future.set_result(call())
        return submitted


class Job:
    """Two spells of evaluations, with the `pauses` between them."""

    def __init__(self, names, folder, seed):
        self.names, self.folder, self.rng = names, folder, np.random.default_rng(seed)
        self.space, self.branches = dict(SQUARE), [{}]
        self.options = {"direction": {"loss": "minimize"}, "random_state": seed}
        self.budget, self.pauses, self.held, self.noise = 22, [], {}, 0
        self.n_workers, self.last_pauses, self.loss = 1, [], "loss"
        for name in names:
            FEATURES[name](self)

    def whole_space(self):
        space = dict(self.space)
        if "formulation" in self.names:
            space["recipe"] = sk.Mixture({"x": space.pop("x"), "oil": (0, 1), "wax": (0, 0.2)})
        return [space | branch for branch in self.branches]

    def new(self):
        return sk.EGOOptimizer(self.whole_space(), **self.options)

    def truth(self, p):
        """The best loss is 0, or 0.01 within the constraint. The front is y = 0.6."""
        extra = 0.05 * abs(PARTS["size"][p.get("part", "b")] - 2) + 0.05 * p.get("wall", 0)
        extra += 0.01 * np.log10(p.get("C", 3) / 3) ** 2
        loss = (p["x"] - 0.3) ** 2 + (p["y"] - 0.6) ** 2 + extra
        truth = {"loss": loss, "gain": p["x"] - (p["y"] - 0.6) ** 2, "load": 1 - p["x"]}
        if "calibration" in self.names:
            curve = np.array([p["x"] - 0.3, p["y"] - 0.6, 2 * extra]) / 2
            truth |= {"curve": curve, self.loss: np.sqrt(np.mean(curve**2))}
        return truth

    def crashes(self, p):
        return "failures" in self.names and p["y"] < 0.35

    def measure(self, p, step=None):
        if self.crashes(p):
            return None
        bias = 0.05 * p["x"] + 0.1 if p.get("mesh") == "coarse" else 0
        early = 0 if step is None else 0.1 * (4 - step)
        told = {n: x + self.noise * self.rng.normal() for n, x in self.truth(p).items()}
        told["loss"] += bias + early
        if "calibration" in self.names:
            curve = told["curve"] + bias * np.array([1, 0, 0])
            return {"curve": curve, "lead": told["gain"] + 1, "lag": 1.0}, {"load": told["load"]}
        return {name: told.pop(name) for name in self.options["direction"]}, told

    def func(self, p):
        if "early_stopping" in self.names:
            return (self.measure(p, step) for step in range(1, 5))
        return self.measure(p)

    def last_result(self, p):
        result = self.func(p)
        return list(result)[-1] if inspect.isgenerator(result) else result

    def by_hand(self, optimizer):
        point = optimizer.ask(fixed=self.held)
        assert point | self.held == point
        optimizer.tell(point, *(self.last_result(point) or [None]))

    def spell(self, optimizer, n_calls):
        if self.n_workers == 1:
            return optimizer.run(self.func, n_calls)
        pool = Shuffler(self.n_workers, n_calls - len(optimizer.history_), self.rng)
        return optimizer.run(self.func, n_calls, executor=pool, n_jobs=self.n_workers)

    def run(self):
        optimizer = self.spell(self.new(), self.budget // 2)
        for pause in self.pauses + self.last_pauses:
            optimizer = pause(optimizer)
        for _ in range(3 * bool(self.held)):
            self.by_hand(optimizer)
        return self.spell(optimizer, self.budget)


@feature
def constraints(job):
    job.options["constraints"] = [
        sk.Constraint("load", high=0.6),
        sk.Constraint("outline", high=1.6, func=lambda p: p["x"] + p["y"]),
    ]


@feature
def objectives(job):
    job.options["direction"]["gain"] = "maximize"


@feature
def calibration(job):
    """The loss is a curve's miss. A second objective is a formula."""
    job.loss, direction = "curve_miss", {"curve": sk.Target(np.zeros(3))}
    if "objectives" in job.names:
        direction["gain"] = sk.Formula(lambda o: o["lead"] - o["lag"], "maximize")
    job.options["direction"] = direction


@feature
def fidelity(job):
    job.space["mesh"] = sk.Fidelity(["coarse", "fine"], cost=[1, 4])
    job.budget += 14


@feature
def early_stopping(job):
    """`Job.func` yields."""


@feature
def related(job):
    table = pd.DataFrame(job.rng.random((20, 2)), columns=["x", "y"])
    outputs = pd.DataFrame([job.truth(p) for p in (table + 0.03).to_dict("records")])
    job.options["related"] = [table.join(outputs)]


@feature
def experience(job):
    """It knows one parameter of the three."""
    job.space["C"] = (0.1, 100.0, "log-uniform")
    job.options.setdefault("related", []).append(sk.Experience(SVC()))
    job.budget += 4


@feature
def catalog(job):
    job.space["part"] = sk.Catalog(PARTS)


@feature
def formulation(job):
    """`Job.whole_space` makes x an ingredient. The value that `fixed` holds is off these steps."""
    job.space["y"] = sk.Steps(0, 1, 0.02)


@feature
def subspaces(job):
    job.branches = [{"shape": ["rod"]}, {"shape": ["tube"], "wall": (0.0, 1.0)}]


@feature
def fixed(job):
    job.held = {"y": 0.55}


@feature
def amend(job):
    job.space["x"] = (0.5, 1.0)

    def widen(optimizer):
        job.space["x"] = SQUARE["x"]
        optimizer.amend(direction={"load": "maximize"})
        assert optimizer.best_value_ == optimizer.history_.query("feasible")["load"].max()
        return optimizer.amend(job.whole_space(), direction=job.options["direction"])

    job.pauses.append(widen)


@feature
def failures(job):
    """`Job.crashes` says where."""


@feature
def noise(job):
    job.noise = 0.01


@feature
def workers(job):
    job.n_workers = 2


@feature
def batches(job):
    """A batch at one y, and a replicate of its first point."""
    job.options["allow_repeats"] = True
    job.budget += 4

    def bake(optimizer):
        batch = optimizer.ask(3, shared=["y"])
        assert len({point["y"] for point in batch}) == 1
        batch.append(optimizer.ask(fixed=batch[0]))
        assert batch[-1] == batch[0]
        for point in batch:
            optimizer.tell(point, *(job.last_result(point) or [None]))
        return optimizer

    job.pauses.append(bake)


@feature
def sheet(job):
    """The lab runs what the sheet shows. The other pauses come between writing and reading it."""
    path = job.folder / "sheet.csv"

    def hand_out(optimizer):
        optimizer.ask(3, fixed=job.held)
        optimizer.write_sheet(path)
        return optimizer

    def take_back(optimizer):
        table = pd.read_csv(path, index_col="trial", float_precision="round_trip").astype(object)
        pending, curves = list(optimizer.pending_.index), {}
        for number in pending:
            result = job.last_result(table.loc[number].dropna().to_dict())
            failure = {next(iter(job.options["direction"])): "failed"}
            for name, cell in (result[0] | result[1] if result else failure).items():
                if np.ndim(cell):  # no cell holds a curve
                    curves[number] = {name: cell}
                elif name in table:
                    table.loc[number, name] = cell
        table.to_csv(path)
        changed = list(optimizer.read_sheet(path)["trial"].unique())
        for number, curve in curves.items():
            optimizer.tell(None, curve, trial=number)
        assert changed == pending or curves
        assert optimizer.pending_.empty
        return optimizer

    job.pauses.insert(0, hand_out)
    job.last_pauses.append(take_back)


@feature
def reopening(job):
    job.options["storage"] = job.folder / "run.db"

    def reopen(optimizer):
        history, bare = optimizer.history_, sk.load_run(job.options["storage"])
        pd.testing.assert_frame_equal(job.new().history_, history)
        pd.testing.assert_frame_equal(
            bare.history_, history.drop(columns="outline", errors="ignore")
        )
        return sk.load_run(**job.options)

    job.pauses.append(reopen)
