"""Where the `backtrail` command starts."""

import os
import sys

from backtrail.cli.served.client import ask_server


def main() -> None:
    if (code := ask_server(sys.argv[1:])) is not None:
        os._exit(code)
    from backtrail.cli.main import main as run_here

    run_here()


if __name__ == "__main__":
    main()
