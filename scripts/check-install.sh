#!/usr/bin/env bash
# Installs Allot outside the checkout, from a tarball and from git, and uses it as a newcomer would. The install from
# git is of what is committed.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
export ALLOT_HOME=$work/data
unset ALLOT_SERVER ALLOT_TOKEN ALLOT_HISTORY
trap '[ ! -e "$ALLOT_HOME/address" ] || "$allot" stop || true; wait; rm -rf "$work"' EXIT

fail() {
  echo "The install check failed: $*" >&2
  exit 1
}

# `npm run` puts the checkout's programs on the PATH, where they would stand in for any that an install lacks.
PATH=$(tr : '\n' <<<"$PATH" | grep -v node_modules/.bin | paste -sd:)
# Whatever reaches for a compiler finds one that fails, and leaves a trace even if it may fail.
mkdir "$work/bin"
for program in cc c++ gcc g++ clang clang++ make cmake; do
  printf '#!/bin/sh\necho %s >> "%s"\nexit 1\n' "$program" "$work/compiled" >"$work/bin/$program"
  chmod +x "$work/bin/$program"
done
PATH=$work/bin:$PATH
export npm_config_prefer_offline=true npm_config_audit=false npm_config_fund=false npm_config_loglevel=error

fetch() {
  node -e 'fetch(process.argv[1]).then(async (r) => { console.log(await r.text()); process.exitCode = r.ok ? 0 : 1 })' \
    "$(cat "$ALLOT_HOME/address")$1"
}

use() {
  allot=$1
  [ ! -e "$work/compiled" ] || fail "it ran $(cat "$work/compiled")"
  "$allot" serve --detach --port 0 >/dev/null
  [ "$("$allot" run -- echo hello)" = hello ] || fail 'the job did not run'
  script=$(fetch / | grep -o '/assets/[^"]*\.js' | sed -n 1p) || fail 'the web UI is not served'
  fetch "$script" >/dev/null || fail "$script is not served"
  "$allot" stop >/dev/null
  "$allot" simulate "$root/examples/teams/scenario.yaml" >/dev/null
  echo "Installed $2: it serves the UI and runs a job (${SECONDS} s so far)"
}

# This takes longest, since npm installs the build tools and builds, so it goes on beside the other.
mkdir "$work/project"
cd "$work/project"
echo '{ "type": "module" }' >package.json
npm install "git+file://$root" &
from_git=$!

tarball=$work/$(cd "$root" && npm pack --silent --pack-destination "$work")
strays=$(tar -tzf "$tarball" | grep -Ev '^package/(package\.json|README\.md|LICENSE|dist/((web|cli)/.*|.*\.(js|d\.ts)))$' || true)
[ -z "$strays" ] || fail "the package holds $strays"
# No lock file applies here, so this also finds a new release of a dependency that needs a newer Node.
npm install --global --prefix "$work/global" --engine-strict "$tarball"
use "$work/global/bin/allot" 'from the tarball'

wait "$from_git"
use "$PWD/node_modules/.bin/allot" 'from git'

cp "$root"/examples/custom-backend/*.ts .
"$root/node_modules/.bin/tsc" --strict --module nodenext --target es2023 --lib es2023 \
  --typeRoots "$root/node_modules/@types" --types node main.ts
node main.js | diff "$root/examples/custom-backend/output.txt" - || fail 'the example back end printed something else'
echo "The example back end compiles against the installed types, and runs (${SECONDS} s in all)"
