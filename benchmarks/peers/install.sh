#!/bin/sh
# Build .venv-peers. The peers get an environment of their own because they pin older libraries.
set -eu
cd "$(dirname "$0")/../.."
python3.11 -m venv .venv-peers
.venv-peers/bin/pip install --quiet --requirement benchmarks/peers/requirements.txt
