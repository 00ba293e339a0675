"""Real tuning tasks, small enough to repeat often. Each has one fixed 3-fold split."""

import importlib
from typing import Any, NamedTuple

import numpy as np
import torch
from sklearn import datasets
from sklearn.compose import make_column_transformer
from sklearn.decomposition import PCA
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.feature_selection import SelectPercentile, chi2
from sklearn.kernel_approximation import Nystroem
from sklearn.linear_model import Ridge, RidgeClassifier
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import SVC
from skorch import NeuralNetClassifier

from sk_egonn import Categorical, Integer, Real


class Task(NamedTuple):
    estimator: Any
    space: Any
    X: Any
    y: Any
    scoring: str


def log(low, high):
    return (Integer if isinstance(low, int) else Real)(low, high, prior="log-uniform")


def digits(n):
    X, y = datasets.load_digits(return_X_y=True)
    return train_test_split(X, y, train_size=n, stratify=y, random_state=0)[::2]


def digits_svc():
    model = Pipeline([("scale", StandardScaler()), ("pca", PCA(random_state=0)), ("svc", SVC())])
    space = {
        "pca__n_components": Integer(5, 60),
        "pca__whiten": Categorical([False, True]),
        "svc__C": log(1e-3, 1e3),
        "svc__gamma": log(1e-5, 1.0),
        "svc__kernel": Categorical(["rbf", "poly", "sigmoid"]),
        "svc__degree": Integer(2, 4),
    }
    return Task(model, space, *digits(600), "accuracy")


def diabetes_gbr():
    X, y = datasets.load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X["sex"] = X["sex"].map({1.0: "a", 2.0: "b"})
    columns = make_column_transformer(
        (OneHotEncoder(drop="first"), ["sex"]), remainder=StandardScaler()
    )
    model = Pipeline([("columns", columns), ("gbr", GradientBoostingRegressor(random_state=0))])
    space = {
        "gbr__n_estimators": Integer(10, 50),
        "gbr__learning_rate": log(1e-2, 1.0),
        "gbr__max_depth": Integer(1, 5),
        "gbr__min_samples_leaf": log(1, 60),
        "gbr__subsample": Real(0.3, 1.0),
        "gbr__max_features": Categorical(["sqrt", None]),
    }
    return Task(model, space, X, y, "r2")


def cancer_conditional():
    model = Pipeline([("scale", StandardScaler()), ("pca", PCA()), ("model", SVC())])
    choices = {
        SVC(): {"model__C": log(1e-3, 1e3), "model__gamma": log(1e-5, 10.0)},
        RidgeClassifier(): {"model__alpha": log(1e-3, 1e5)},
        KNeighborsClassifier(): {"model__n_neighbors": log(1, 200), "model__p": Integer(1, 2)},
    }
    shared = {"pca__n_components": Integer(1, 30), "pca__whiten": Categorical([False, True])}
    space = [{"model": Categorical([m])} | own | shared for m, own in choices.items()]
    return Task(model, space, *datasets.load_breast_cancer(return_X_y=True), "balanced_accuracy")


def docstring_text():
    """Which of scipy's packages a docstring's opening comes from."""
    texts, labels = [], []
    for name in ("stats", "signal", "linalg", "optimize", "ndimage", "interpolate"):
        package = importlib.import_module(f"scipy.{name}")
        docs = [getattr(package, item).__doc__ or "" for item in sorted(package.__all__)[:80]]
        texts += [" ".join(doc.split()[:15]) for doc in docs]
        labels += [name] * len(docs)
    model = Pipeline(
        [("tfidf", TfidfVectorizer()), ("keep", SelectPercentile(chi2)), ("nb", MultinomialNB())]
    )
    space = {
        "tfidf__min_df": Integer(1, 6),
        "tfidf__max_df": log(0.03, 1.0),
        "tfidf__use_idf": Categorical([False, True]),
        "tfidf__norm": Categorical(["l1", "l2", None]),
        "tfidf__stop_words": Categorical(["english", None]),
        "keep__percentile": Integer(5, 100),
        "nb__alpha": log(1e-4, 10.0),
    }
    return Task(model, space, texts, np.array(labels), "f1_macro")


class Perceptron(torch.nn.Sequential):
    def __init__(self, width=32, dropout=0.0, activation="ReLU"):
        torch.manual_seed(0)
        hidden = torch.nn.Linear(64, width), getattr(torch.nn, activation)()
        super().__init__(*hidden, torch.nn.Dropout(dropout), torch.nn.Linear(width, 10))


def digits_skorch():
    X, y = digits(450)
    net = NeuralNetClassifier(
        Perceptron,
        criterion=torch.nn.CrossEntropyLoss,
        max_epochs=4,
        batch_size=100,
        train_split=None,
        callbacks="disable",
        verbose=0,
    )
    space = {
        "lr": log(1e-3, 10.0),
        "optimizer__momentum": Real(0.0, 0.95),
        "optimizer__weight_decay": log(1e-6, 0.1),
        "module__width": log(8, 256),
        "module__dropout": Real(0.0, 0.7),
        "module__activation": Categorical(["ReLU", "Tanh", "Sigmoid"]),
    }
    return Task(net, space, (X / 16).astype(np.float32), y, "accuracy")


def mpg_kernel():
    from mlxtend.data import autompg_data

    X, y = autompg_data()
    model = Pipeline(
        [("scale", StandardScaler()), ("map", Nystroem(random_state=0)), ("ridge", Ridge())]
    )
    space = {
        "scale__with_std": Categorical([False, True]),
        "map__kernel": Categorical(["rbf", "laplacian", "poly"]),
        "map__gamma": log(1e-4, 10.0),
        "map__n_components": log(5, 150),
        "ridge__alpha": log(1e-6, 100.0),
    }
    return Task(model, space, X[:, :7].astype(float), y, "r2")


TASKS = [digits_svc, diabetes_gbr, cancer_conditional, docstring_text, digits_skorch, mpg_kernel]
