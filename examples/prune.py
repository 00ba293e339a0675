"""Tune a pipeline twice: with every fold of every candidate, and dropping those that trail."""

from sklearn.datasets import load_digits
from sklearn.decomposition import PCA
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sk_egonn import EGOSearchCV, plot_convergence

SPACE = {
    "pca__n_components": (2, 60),
    "svc__C": (1e-3, 1e3, "log-uniform"),
    "svc__gamma": (1e-6, 1.0, "log-uniform"),
}
PIPELINE = make_pipeline(PCA(random_state=0), SVC())
X, Y = load_digits(return_X_y=True)


def main():
    searches = {}
    for label, prune in {"all folds": False, "prune=True": True}.items():
        search = EGOSearchCV(PIPELINE, SPACE, n_iter=20, prune=prune, random_state=0)
        searches[label] = search.fit(X[:800], Y[:800])
        seconds = search.optimizer_.history_["evaluation_seconds"].sum()
        print(f"{label}: accuracy {search.best_score_:.3f} after {seconds:.1f} s of training")
    plot_convergence(searches, x="seconds").figure.savefig("prune.png")


if __name__ == "__main__":
    main()
