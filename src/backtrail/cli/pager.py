"""Long output, paged as git pages it."""

import os
import shutil
import signal
import subprocess
import sys

import click


def page(text: str) -> None:
    pager = os.environ.get("GIT_PAGER", os.environ.get("PAGER", "less" if shutil.which("less") else ""))
    if not pager.strip() or not sys.stdout.isatty():
        click.echo(text)
        return
    # These make less keep colours, and leave at once if the text fits.
    env = {"LESS": "FRX", "LV": "-c", **os.environ}
    with subprocess.Popen(pager, shell=True, stdin=subprocess.PIPE, env=env) as process:
        # Ctrl-C is the pager's to handle.
        handler = signal.signal(signal.SIGINT, signal.SIG_IGN)
        try:
            process.communicate(f"{text}\n".encode(sys.stdout.encoding, "replace"))
        finally:
            signal.signal(signal.SIGINT, handler)
    if process.returncode in (126, 127):  # the shell could not start it, and has said so
        click.echo(text)
