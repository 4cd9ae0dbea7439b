"""The part of `setup_upstream.sh` that handles git: `python -m skcl.patchset PROJECT [--check | --export]`."""

import fcntl
import os
import sys
from pathlib import Path

from skcl.errors import UserError
from skcl.patchset.checkout import check, export, set_up


def main(project: Path, option: str = "") -> int:
    url = os.environ.get("UPSTREAM_URL") or None
    try:
        if option == "--check":
            print(check(project, url))
            return 0
        with (project / "upstream.lock").open("a") as lock:
            # A second set-up waits here until the first has ended.
            fcntl.flock(lock, fcntl.LOCK_EX)
            print(export(project) if option == "--export" else set_up(project, url))
    except (UserError, OSError) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("\nStopped. Run the same command again to go on.", file=sys.stderr)
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), *sys.argv[2:]))
