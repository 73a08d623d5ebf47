#!/usr/bin/env bash
# Generates the client's messages from tfseq/client/predict.proto. With --check, only says whether they are current.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
./run true

# Generated code needs a protobuf at least as new as its generator. An old one lets the client into more applications.
.venv/tools/bin/uv pip install --quiet --python .venv/bin/python --target "$scratch/tools" --no-deps grpcio-tools==1.62.3
PYTHONPATH=$scratch/tools ./run python -c '
import sys
from grpc_tools import protoc
sys.exit(protoc.main(sys.argv))
' --proto_path=. --python_out="$scratch" --pyi_out="$scratch" tfseq/client/predict.proto

for file in tfseq/client/predict_pb2.{py,pyi}; do
  if [ "${1-}" != --check ]; then
    cp "$scratch/$file" "$file"
  elif ! cmp --quiet "$scratch/$file" "$file"; then
    echo "$file is out of date: run scripts/generate_messages.sh" >&2
    exit 1
  fi
done
