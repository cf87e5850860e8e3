"""A temporary git repository for tests, free of the user's git settings and of the clock."""

import os
import subprocess
from pathlib import Path


class Repo:
    """`Repo(path)` makes a repository on branch `main`. Further arguments go to `git init`."""

    def __init__(self, path, *init_args):
        self.path = Path(path)
        self.path.mkdir(parents=True, exist_ok=True)
        self._commits = 0
        self.git("init", "--quiet", "--initial-branch=main", *init_args)

    def commit(self, files, subject="Change"):
        """Write `files`, commit the whole working tree and give the commit's id."""
        self.write(files)
        self._commits += 1
        self.git("add", "--all")
        self.git("commit", "--quiet", "--allow-empty", "--message", subject)
        return self.git("rev-parse", "HEAD")

    def write(self, files):
        write_files(self.path, files)

    def git(self, *args):
        date = f"{1_700_000_000 + 3600 * self._commits} +0000"
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
        env |= {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        for role in ("AUTHOR", "COMMITTER"):
            env |= {
                f"GIT_{role}_NAME": "Test",
                f"GIT_{role}_EMAIL": "test@example.invalid",
                f"GIT_{role}_DATE": date,
            }
        command = ["git", "-c", "gc.auto=0", "-c", "maintenance.auto=false", *map(str, args)]
        done = subprocess.run(command, cwd=self.path, env=env, capture_output=True)
        assert done.returncode == 0, done.stderr.decode(errors="replace")
        return done.stdout.decode(errors="replace").strip()


def write_files(root, files):
    """`files` maps a path to its text or bytes, or to None to delete it. Gives `root`."""
    for name, content in files.items():
        path = Path(root, name)
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(root)
