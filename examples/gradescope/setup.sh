#!/bin/bash
# Gradescope's default image has Python 3.10, which its own harness needs left as python3.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive
workbook=/autograder/source/workbook

apt-get update
apt-get install -y software-properties-common
add-apt-repository -y ppa:deadsnakes/ppa
apt-get install -y python3.12 python3.12-venv

# start.py keeps a torch that is already there. The usual one brings 3 GB of CUDA.
python3.12 -m venv "$workbook/.venv"
"$workbook/.venv/bin/pip" install -c "$workbook/constraints.txt" torch \
  --index-url https://download.pytorch.org/whl/cpu
python3.12 "$workbook/start.py" workbook --help
