#!/bin/sh
# Starts the namenode, and a datanode on each worker.
scripts=$(dirname "$(realpath "$0")")
# shellcheck source=scripts/common.sh
. "$scripts/common.sh"
exec millrace cluster start dfs "$@"
