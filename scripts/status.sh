#!/bin/sh
# Shows which daemons run, and the links to their pages. Exits with 3 if any is down.
scripts=$(dirname "$(realpath "$0")")
# shellcheck source=scripts/common.sh
. "$scripts/common.sh"
exec millrace cluster status "$@"
