"""One training of each estimator, scored at many lengths.

Each function takes a task, the estimator's settings and an allowance of CPU seconds. It yields the
length (rounds, trees or epochs), the losses on the test rows, and the seconds of training so far.
Where a training stops does not depend on its losses, so that overfitting is recorded too.
"""

from time import process_time

import numpy as np
from scipy.special import expit, softmax
from scipy.stats import rankdata
from sklearn import ensemble, neural_network, svm

ROUNDS = 2 ** np.arange(2, 12)
EPOCHS = 2 ** np.arange(1, 9)
MAX_DISTANCE = 60  # rounds times the learning rate
TREES, MORE_TREES = (5, 20), (80, 400)
SEED = 0


def _discordance(scores, is_member):
    """One less the area under the ROC curve."""
    n = is_member.sum()
    return 1 - (rankdata(scores)[is_member].sum() - n * (n + 1) / 2) / (n * (len(scores) - n))


def _targets(task):
    return np.eye(task.n_classes)[task.y_test] if task.n_classes else task.y_test[:, None]


def losses(task, predicted):
    """Of numbers, (n,), or of the classes' probabilities, (n, n_classes)."""
    squared = np.sum((predicted.reshape(len(predicted), -1) - _targets(task)) ** 2, axis=1).mean()
    if not task.n_classes:
        return {"squared": squared, "absolute": np.abs(predicted - task.y_test).mean()}
    own = predicted[np.arange(len(predicted)), task.y_test]
    return {"squared": squared, "log": -np.log(own.clip(1e-15)).mean(), **ranked(task, predicted)}


def ranked(task, scores):
    found = {"absolute": np.mean(scores.argmax(axis=1) != task.y_test)}
    if task.n_classes == 2:
        found["rank"] = _discordance(scores[:, 1], task.y_test == 1)
    return found


def _linked(task, margins):
    if task.n_classes == 2:
        return expit(np.c_[-margins, margins])
    return softmax(margins, axis=1) if task.n_classes else margins


def _stepwise(task, step, predict, lengths, allowance, spent):
    """Call `step` up to each length in turn, while the next is likely to fit in the allowance."""
    done = 0
    for length in lengths:
        began = process_time()
        for number in range(done, length):
            step(number)
        spent += process_time() - began
        yield length, losses(task, predict()), spent
        done = length
        if spent > allowance / 2:
            return


def _rounds(settings):
    return ROUNDS[ROUNDS * settings["learning_rate"] <= MAX_DISTANCE].tolist()


def lightgbm(task, settings, allowance):
    import lightgbm as lgb

    goal = {0: "regression", 2: "binary"}.get(task.n_classes, "multiclass")
    params = settings | {"objective": goal, "subsample_freq": 1, "n_jobs": 1, "verbose": -1}
    params |= {"num_class": task.n_classes if task.n_classes > 2 else 1, "force_col_wise": True}
    began, margins = process_time(), []
    booster = lgb.Booster(params, lgb.Dataset(task.X, task.y, params=params))

    def predict():
        # A round that finds no split adds no tree, so trees are counted and not rounds.
        n_trees = booster.current_iteration()
        if n_trees > counted[0] or not margins:
            span = {"start_iteration": counted[0], "num_iteration": n_trees - counted[0]}
            margins.append(booster.predict(task.X_test, raw_score=True, n_jobs=1, **span))
            counted[0] = n_trees
        return _linked(task, sum(margins))

    counted = [0]
    spent = process_time() - began
    return _stepwise(task, lambda _: booster.update(), predict, _rounds(settings), allowance, spent)


def xgboost(task, settings, allowance):
    import xgboost as xgb

    goal = {0: "reg:squarederror", 2: "binary:logistic"}.get(task.n_classes, "multi:softprob")
    params = settings | {"objective": goal, "nthread": 1}
    params |= {"num_class": task.n_classes} if task.n_classes > 2 else {}
    began, test = process_time(), xgb.DMatrix(task.X_test, nthread=1)
    train = xgb.QuantileDMatrix(task.X, task.y, nthread=1)
    booster = xgb.Booster(params, [train, test])

    def predict():
        return _linked(task, booster.predict(test, output_margin=True).astype(float))

    def step(number):
        booster.update(train, number)

    return _stepwise(task, step, predict, _rounds(settings), allowance, process_time() - began)


def _model(module, name, task):
    return getattr(module, name + ("Classifier" if task.n_classes else "Regressor"))


def hist_gradient_boosting(task, settings, allowance):
    model = _model(ensemble, "HistGradientBoosting", task)(
        **settings, early_stopping=False, warm_start=True, random_state=SEED
    )
    spent = 0
    for length in _rounds(settings)[1::2]:
        began = process_time()
        model.set_params(max_iter=length).fit(task.X, task.y)
        spent += process_time() - began
        predict = model.predict_proba if task.n_classes else model.predict
        yield length, losses(task, predict(task.X_test)), spent
        if spent > allowance / 2:
            return


def _forest(name, task, settings):
    """The squared loss of n trees is that of endless trees plus one tree's variance over n."""
    began = process_time()
    model = _model(ensemble, name, task)(TREES[-1], **settings, random_state=SEED)
    trees = model.fit(task.X, task.y).estimators_
    seconds, X = (process_time() - began) / len(trees), task.X_test.astype(np.float32)
    method = "predict_proba" if task.n_classes else "predict"
    votes = np.array([getattr(tree, method)(X, check_input=False) for tree in trees])
    for n in TREES:
        found = losses(task, votes[:n].mean(axis=0))
        yield n, found, n * seconds
    variance = votes.var(axis=0, ddof=1).sum() / len(X)
    for n in MORE_TREES:
        yield n, {"squared": found["squared"] + variance * (1 / n - 1 / len(trees))}, n * seconds


def random_forest(task, settings, allowance):
    return _forest("RandomForest", task, settings)


def extra_trees(task, settings, allowance):
    return _forest("ExtraTrees", task, settings)


def support_vectors(task, settings, allowance):
    began, settings = process_time(), settings | {"max_iter": 20 * len(task.X)}
    if task.n_classes:
        del settings["epsilon"]
        scores = svm.SVC(**settings).fit(task.X, task.y).decision_function(task.X_test)
        found = ranked(task, np.c_[-scores, scores] if task.n_classes == 2 else scores)
    else:
        found = losses(task, svm.SVR(**settings).fit(task.X, task.y).predict(task.X_test))
    yield 1, found, process_time() - began


def perceptron(task, settings, allowance):
    settings = dict(settings)
    settings["hidden_layer_sizes"] = (settings.pop("width"),) * settings.pop("layers")
    model = _model(neural_network, "MLP", task)(**settings)
    classes = {"classes": np.arange(task.n_classes)} if task.n_classes else {}
    predict = model.predict_proba if task.n_classes else model.predict
    # One generator for all epochs, or each would shuffle the rows alike.
    model.set_params(random_state=np.random.RandomState(SEED))

    def step(_):
        model.partial_fit(task.X, task.y, **classes)

    try:
        yield from _stepwise(task, step, lambda: predict(task.X_test), EPOCHS, allowance, 0)
    except ValueError as error:
        if "non-finite" not in str(error):
            raise
        yield EPOCHS[0], {"squared": np.inf}, np.nan
