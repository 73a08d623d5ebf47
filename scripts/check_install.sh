#!/usr/bin/env bash
# Installs the committed code as a wheel and from a git URL, with and without TFX, each into a clean environment outside
# the checkout, and runs the demo there. The kind `client` installs the client alone, and asks a server with it.
# Arguments narrow it down, such as `wheel:tfx git:plain client`.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd -P)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
"$root/run" true
tools=$root/.venv/tools
cd "$scratch"
git clone --quiet "$root" source
"$tools/bin/uv" build --quiet --wheel --out-dir dist source
rm -rf source

most_client_megabytes=100
check_client() {
  python3 -m venv env
  env/bin/pip install --quiet "git+file://$root#subdirectory=tfseq/client"
  local megabytes
  megabytes=$(du -sm env | cut -f1)
  echo "The client's whole environment takes $megabytes MB"
  [ "$megabytes" -lt "$most_client_megabytes" ]
  "$root/run" python - "$root/tests/stored/v2/news/serving" <<'PYTHON'
import asyncio, pathlib, sys
from tfseq.server.embedded import running

ASK = "import sys, tfseq_client; assert tfseq_client.Client(sys.argv[1]).recommend([]).items"

async def main():
    async with running(pathlib.Path(sys.argv[1]), port=0) as server:
        client = await asyncio.create_subprocess_exec("env/bin/python", "-I", "-c", ASK, server.grpc_address)
        return await client.wait()

sys.exit(asyncio.run(main()))
PYTHON
  rm -rf env
}

[ $# -gt 0 ] || set -- client wheel:plain git:plain wheel:tfx git:tfx
for kind in "$@"; do
  if [ "$kind" = client ]; then
    check_client
    echo "$kind: passed"
    continue
  fi
  if [[ $kind == wheel:* ]]; then url=file://$(echo "$scratch"/dist/*.whl); else url=git+file://$root; fi
  if [[ $kind == *:tfx ]]; then
    # A Python with the glibc that TFX needs.
    PYTHONPATH=$tools python3 "$root/scripts/make_python.py" "$scratch/env"
    name='tfseq[tfx]' expected=Evaluator
  else
    python3 -m venv env
    name=tfseq expected='TFX is not installed'
  fi
  "$tools/bin/uv" pip install --quiet --python env/bin/python "$name @ $url"
  env/bin/tfseq demo 2>&1 | tee said.txt
  grep -q "$expected" said.txt
  grep -q 'after tents-3: ' said.txt
  echo "$kind: passed"
  rm -rf env tfseq-demo
done
