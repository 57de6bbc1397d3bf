#!/usr/bin/env bash
# The SSH and PostgreSQL servers that the sync tests start for themselves, on loopback.
set -euo pipefail
bash .ci/apt-install openssh-server openssh-client postgresql
