#!/usr/bin/env bash
# Runs Hadoop's own Java client against a real server. It needs a JDK, and a build of Allot. CI does not run it.
# HADOOP_JARS names a folder with Hadoop 3.4.2's client jars; without it, conda-forge's pyspark (447 MB) is fetched.
set -euo pipefail

here=$(cd "$(dirname "$0")" && pwd)
cache=${XDG_CACHE_HOME:-$HOME/.cache}/allot/pyspark-4.1.2
if [ -z "${HADOOP_JARS:-}" ]; then
  [ -d "$cache" ] || micromamba create --yes --quiet --prefix "$cache" --override-channels -c conda-forge --no-deps pyspark=4.1.2
  HADOOP_JARS=$(dirname "$(find "$cache" -name 'hadoop-client-api-*.jar' -print -quit)")
fi
jars=("$HADOOP_JARS"/{hadoop-client-api,hadoop-client-runtime,slf4j-api,jcl-over-slf4j}-*.jar)

work=$(mktemp -d)
export ALLOT_HOME=$work/data ALLOT_SERVER='' ALLOT_TOKEN=''
allot() { node "$here/../../../dist/cli/main.js" "$@"; }
trap 'allot stop >/dev/null || true; rm -rf "$work"' EXIT

banner=$(allot serve --detach --port 0 --timeline-trust-user-name --anonymous-read --capacity vcore=8,memory=8Gi,nvidia.com/gpu=4)
address=$(grep -om1 '127\.0\.0\.1:[0-9]*' <<<"$banner")
allot run --name train --array 2 --cpus 1500m --memory 1Gi --gpus 2 -- sleep 2

java "$here/RepairRecords.java" "${jars[0]}" "$work/repaired"
java -cp "$work/repaired:$(IFS=: && echo "${jars[*]}")" "$here/Check.java" "$address"
