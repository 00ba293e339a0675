"""Tune boosted trees behind a ColumnTransformer, with no space, and check the summary's claim."""

import argparse

import pandas as pd
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.datasets import load_diabetes
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

from sk_egonn import EGOSearchCV, plot_convergence


def patients():
    """Numbers, two columns of text, and a measurement that is sometimes missing."""
    X, y = load_diabetes(return_X_y=True, as_frame=True, scaled=False)
    X["sex"] = X["sex"].map({1: "first", 2: "second"})
    X["age"] = pd.cut(X["age"], [0, 40, 60, 120], labels=["young", "middle", "old"]).astype(str)
    X.loc[::10, "bp"] = None
    return train_test_split(X, y, random_state=1)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--candidates", type=int, default=30)
    n_iter = parser.parse_args().candidates
    X, X_new, y, y_new = patients()
    text = OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")
    columns = make_column_transformer(text, remainder="passthrough")
    pipeline = make_pipeline(columns, HistGradientBoostingRegressor(random_state=0))

    search = EGOSearchCV(pipeline, n_iter=n_iter, scoring="r2", patience=20, random_state=0)
    print(search.fit(X, y).summary())
    untuned = pipeline.fit(X, y).score(X_new, y_new)
    print(f"On new patients: {search.score(X_new, y_new):.3f}, and untuned {untuned:.3f}")
    plot_convergence(search).figure.savefig("mixed_columns.png")


if __name__ == "__main__":
    main()
