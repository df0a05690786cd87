#!/bin/sh
# Starts the jobtracker, and a tasktracker on each worker.
scripts=$(dirname "$(realpath "$0")")
# shellcheck source=scripts/common.sh
. "$scripts/common.sh"
exec millrace cluster start mapred "$@"
