#!/bin/sh
# Starts the whole cluster, and waits until every daemon is ready.
scripts=$(dirname "$(realpath "$0")")
# shellcheck source=scripts/common.sh
. "$scripts/common.sh"
exec millrace cluster start all "$@"
