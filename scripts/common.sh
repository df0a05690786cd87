# shellcheck shell=sh
# Sourced by the other scripts, which set $scripts. Finds the settings and the binary.
root=$(cd "${scripts:?}/.." && pwd) || exit 1

MILLRACE_CONF_DIR=${MILLRACE_CONF_DIR:-${HADOOP_CONF_DIR:-$root/conf}}
export MILLRACE_CONF_DIR

PATH=$PATH:$root/bin:$root
if ! command -v millrace >/dev/null; then
	echo "$0: there is no millrace on PATH. In $root, run: go install ./cmd/millrace" >&2
	exit 127
fi
