#!/usr/bin/env bash
# Installs the committed code as a wheel and from a git URL, with and without TFX, each into a clean environment outside
# the checkout, and runs the demo there. Arguments narrow it down, such as `wheel:tfx git:plain`.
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

[ $# -gt 0 ] || set -- wheel:plain git:plain wheel:tfx git:tfx
for kind in "$@"; do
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
