"""A password is in no pickle, repr, error or file name, however the location is spelled."""

import copy
import json
import pickle
import traceback
import uuid
from pathlib import Path
from urllib.parse import quote

import pytest
import sqlalchemy as sa
from sklearn.base import clone

from sk_egonn import EGOOptimizer, minimize

from .helpers import SQUARE, bowl
from .postgres import PASSWORD

URL = "postgresql+psycopg://me:s3cret@/db?host={folder}"


@pytest.fixture(autouse=True)
def no_other_passwords(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PGPASSWORD", raising=False)
    monkeypatch.setenv("PGPASSFILE", str(tmp_path / "pgpass"))
    monkeypatch.setattr("sk_egonn.study.storage.postgres.FIRST_PATIENCE", 0)


def assert_hidden(*subjects):
    for subject in subjects:
        assert b"s3cret" not in pickle.dumps(subject)
        assert "s3cret" not in f"{subject} {subject!r}"


@pytest.mark.parametrize(
    ("spell", "text"),
    [
        (str, URL),
        (str, f" {URL}"),
        (str, URL.upper().replace("S3CRET", "s3cret").replace("HOST={FOLDER}", "host={folder}")),
        (str, "postgresql://me@/db?host={folder}&password=s3cret"),
        (str, "postgresql://me@/db?host={folder}&pass%77ord=s3cret&sslpassword=s3cret"),
        (str, "postgresql://me@/db?host={folder}&password=s3cret&s3cret"),
        (str, "postgresql://me:s3cret@s3cret@/db?host={folder}"),
        (str, "postgresql://me:1/db?password=s3cret@/s3cret?host={folder}"),
        (str, "postgresql://me:s3cret/db?host={folder}"),
        (str, "postgresql://me@/db;password=s3cret?host={folder}"),
        (str, "postgresql+nodriver://me:s3cret@/db?host={folder}"),
        (str, "postgres://me:s3cret@/db?host={folder}"),
        (str, "jdbc:postgresql:///db?host={folder}&password=s3cret"),
        (str, "postgresql:/me:s3cret@/db?host={folder}"),
        (str, "me:s3cret@db"),
        (str, "sqlite:///run.db?password=s3cret"),
        (str, "host={folder} user=me password=s3cret"),
        (str, "password = 'a s3cret' dbname=db"),
        (str, "dbname=s3cret"),
        (str, "Server=db;Uid=me;Pwd=s3cret"),
        (Path, URL),
        (Path, "user=me password=s3cret"),
        (lambda text: Path(text).absolute(), URL),
        (str.encode, URL),
        (sa.make_url, URL),
        (lambda text: {"password": text}, "s3cret"),
    ],
)
def test_a_password_is_never_shown_or_saved(spell, text, tmp_path):
    optimizer = clone(EGOOptimizer(SQUARE, storage=spell(text.format(folder=tmp_path))))
    with pytest.raises((OSError, ValueError), match=r"cannot be used|like postgresql") as caught:
        optimizer.ask()
    params, trace = optimizer.get_params(), traceback.format_exception(caught.value)
    assert_hidden(optimizer, params, json.dumps(params), optimizer._repr_html_())
    assert_hidden(optimizer.storage, caught.value, trace)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "name",
    ["me@lab.db", "12:30.db", "lr=0.1 depth=3.db", "user=me.db", "password-study.db", "a b.db"],
)
@pytest.mark.parametrize("spell", [str, Path, "sqlite:///{}".format])
def test_a_files_odd_name_is_not_taken_for_a_server(name, spell, tmp_path):
    EGOOptimizer(SQUARE, storage=spell(name)).ask()
    assert [path.name for path in tmp_path.iterdir()] == [name]


@pytest.fixture(params=["guarded:{}@/postgres?host={}", "guarded@/postgres?password={}&host={}"])
def url(request, server):
    return "postgresql+psycopg://" + request.param.format(quote(PASSWORD, safe=""), server.folder)


def test_copies_inside_a_process_connect(url):
    run = minimize(bowl, SQUARE, 2, storage=url, run_name=uuid.uuid4().hex)
    params = run.get_params()
    for twin in clone(run), copy.deepcopy(run), EGOOptimizer(**params), run.set_params(**params):
        twin.ask()
    assert len(run.history_) == 6
    assert_hidden(run, EGOOptimizer(SQUARE, related=[run]))


@pytest.mark.parametrize("remedy", ["PGPASSWORD", ".pgpass", "set_params"])
def test_an_unpickled_optimizer_names_the_remedies_and_each_works(url, remedy, monkeypatch):
    run = minimize(bowl, SQUARE, 2, storage=url, run_name=uuid.uuid4().hex)
    twin = pickle.loads(pickle.dumps(run))
    with pytest.raises(OSError, match=remedy):
        twin.ask()
    with monkeypatch.context() as patch:
        if remedy == "PGPASSWORD":
            patch.setenv("PGPASSWORD", PASSWORD)
        elif remedy == ".pgpass":
            Path("pgpass").write_text("*:*:*:guarded:" + PASSWORD.replace(":", "\\:"))
            Path("pgpass").chmod(0o600)
        else:
            twin.set_params(storage=url)
        twin.ask()
    twin.study_.storage._engine().dispose()  # or the next test would find it connected
    assert len(run.history_) == 3
