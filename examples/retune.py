"""Retune a pipeline on new data, starting from what last month's search learned."""

from prune import PIPELINE, SPACE, X, Y

from sk_egonn import EGOSearchCV, plot_convergence


def tune(rows, n_iter, related=None):
    search = EGOSearchCV(PIPELINE, SPACE, n_iter=n_iter, related=related, cv=3, random_state=0)
    return search.fit(X[rows], Y[rows])


def main():
    last_month, now = tune(slice(600), 25), slice(600, 1400)
    searches = {"afresh": tune(now, 10), "from last month": tune(now, 10, [last_month])}
    for label, search in searches.items():
        print(f"{label}: accuracy {search.best_score_:.3f}")
    print(f"Last month's search has the weight {search.related_weights_[0]:.2f}.")
    plot_convergence(searches).figure.savefig("retune.png")


if __name__ == "__main__":
    main()
