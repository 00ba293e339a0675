"""A real PostgreSQL server in a temporary folder, reached only through a socket there."""

import os
import shutil
import subprocess
import tempfile
import uuid
from pathlib import Path

import psycopg

PASSWORD = "s3cret@/:"  # of the role "guarded", the only one that is asked for it


def programs():
    """Debian keeps them off the PATH."""
    found = shutil.which("pg_ctl") or max(
        Path("/usr/lib/postgresql").glob("*/bin/pg_ctl"), default=None
    )
    return found and Path(found).parent


class Server:
    def __enter__(self):
        self.folder = tempfile.mkdtemp()
        self.user = "nobody" if os.geteuid() == 0 else None  # the server refuses to run as root
        if self.user:
            shutil.chown(self.folder, self.user)
        self.url = f"postgresql+psycopg://egonn:s3cret@/postgres?host={self.folder}"
        self._call(
            "initdb",
            "--username=egonn",
            "--auth=trust",
            "--no-sync",
            "--encoding=UTF8",
            "--no-locale",
        )
        rules = Path(self.folder, "data", "pg_hba.conf")
        rules.write_text(f"local all guarded scram-sha-256\n{rules.read_text()}")
        self._control("start")
        self.execute(f"CREATE ROLE guarded LOGIN SUPERUSER PASSWORD '{PASSWORD}'")
        return self

    def __exit__(self, *error):
        self._control("stop")
        shutil.rmtree(self.folder)

    def execute(self, statement, database="postgres"):
        """Returns its rows, if it has any."""
        with psycopg.connect(
            host=self.folder, user="egonn", dbname=database, autocommit=True, client_encoding="utf8"
        ) as db:
            cursor = db.execute(statement)
            return cursor.description and cursor.fetchall()

    def new_database(self, encoding="UTF8", **defaults):
        """Returns its name and its URL."""
        name = f"db_{uuid.uuid4().hex}"
        self.execute(f"CREATE DATABASE {name} TEMPLATE template0 ENCODING '{encoding}'")
        for setting, value in defaults.items():
            self.execute(f"ALTER DATABASE {name} SET {setting} = '{value}'")
        return name, self.url.replace("/postgres?", f"/{name}?")

    def crash_and_restart(self):
        self._control("restart")

    def _control(self, verb):
        options = f"-k {self.folder} -c listen_addresses=''"
        self._call("pg_ctl", verb, "--mode=immediate", "--log=log", "-o", options)

    def _call(self, program, *arguments):
        command = [programs() / program, "--pgdata=data", *arguments]
        subprocess.run(
            command, cwd=self.folder, user=self.user, check=True, stdout=subprocess.DEVNULL
        )
