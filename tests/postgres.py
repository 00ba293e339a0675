"""A real PostgreSQL server in a temporary folder, reached only through a socket there."""

import os
import shutil
import subprocess
import tempfile
from pathlib import Path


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
        self._control("start")
        return self

    def __exit__(self, *error):
        self._control("stop")
        shutil.rmtree(self.folder)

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
