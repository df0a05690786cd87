#!/bin/sh
# Stops the namenode and the datanodes.
scripts=$(dirname "$(realpath "$0")")
# shellcheck source=scripts/common.sh
. "$scripts/common.sh"
exec millrace cluster stop dfs "$@"
