"""Three-fold R² on unscaled real data, beside scikit-learn's matching models with scaling."""

import warnings

import numpy as np
import pandas as pd
from sklearn.compose import TransformedTargetRegressor
from sklearn.datasets import load_diabetes
from sklearn.gaussian_process import GaussianProcessRegressor, kernels
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import sk_egonn as sk

from .field.models import r_data
from .records import RESULTS

SETS = {
    "diabetes": lambda: load_diabetes(return_X_y=True, scaled=False),
    "concrete": lambda: r_data("modeldata", "concrete", "compressive_strength", 500),
    "cars": lambda: r_data("ISLR", "Auto", "mpg", 500, ["name"]),
    "houses": lambda: r_data("modeldata", "Sacramento", "price", 500, ["city", "zip"]),
    "seats": lambda: r_data("ISLR", "Carseats", "Sales", 500),
}


def scaled(model):
    return TransformedTargetRegressor(
        make_pipeline(StandardScaler(), model), transformer=StandardScaler()
    )


def r2(model, X, y):
    return np.mean(cross_val_score(model, X, y, cv=KFold(3, shuffle=True, random_state=0)))


def main():
    warnings.simplefilter("ignore")
    models = {
        "MLPRegressor": scaled(MLPRegressor(random_state=0)),
        "NNRegressor": sk.NNRegressor(random_state=0),
        "Gaussian process": scaled(
            GaussianProcessRegressor(1 * kernels.RBF() + kernels.WhiteKernel())
        ),
        "Kriging": sk.Kriging(),
        "FourierNetRegressor": sk.FourierNetRegressor(),
        "EGONNRegressor": sk.EGONNRegressor(random_state=0),
    }
    scores = {
        key: {name: r2(model, *load()) for name, model in models.items()}
        for key, load in SETS.items()
    }
    table = pd.DataFrame(scores).round(3).rename_axis("model")
    table.to_csv(RESULTS / "regressors.csv")
    print(table.to_string())


if __name__ == "__main__":
    main()
