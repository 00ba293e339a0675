"""Trade a forest's accuracy against the time that it takes to predict."""

from sklearn.datasets import load_digits
from sklearn.ensemble import ExtraTreesClassifier

from sk_egonn import EGOSearchCV, plot_pareto

SPACE = {
    "n_estimators": (1, 100, "log-uniform"),
    "max_depth": (2, 20),
    "max_features": (0.02, 0.3, "log-uniform"),
}


def main():
    search = EGOSearchCV(
        ExtraTreesClassifier(random_state=0),
        SPACE,
        objectives=["accuracy", "score_time"],
        refit="accuracy",
        n_iter=20,
        cv=3,
        random_state=0,
    ).fit(*load_digits(return_X_y=True))
    front = search.pareto_.sort_values("mean_score_time")
    print(front[["param_n_estimators", "mean_test_accuracy", "mean_score_time"]].to_string())
    plot_pareto(search).figure.savefig("score_and_speed.png")


if __name__ == "__main__":
    main()
