#!/usr/bin/env bash
# Runs a command with conda-forge's Spark, its Java and the tests' control plane, which are installed if absent.
set -euo pipefail

version=4.1
home=${XDG_CACHE_HOME:-$HOME/.cache}/allot/spark-$version
PATH=$("$(dirname "$0")/kubernetes-programs.sh"):$PATH

if [ ! -x "$home/bin/spark-submit" ]; then
  micromamba create --yes --quiet --prefix "$home" --override-channels -c conda-forge "pyspark=$version" openjdk=21
fi
SPARK_HOME=$("$home/bin/python" -c 'import pyspark; print(pyspark.__path__[0])')
SPARK_HOME=$SPARK_HOME JAVA_HOME=$home/lib/jvm PATH=$home/bin:$PATH exec "$@"
