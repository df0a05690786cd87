# shellcheck shell=bash
# Turns on the tests that install from a release archive and through git. They need only git and a C compiler.
export MILLRACE_TEST_INSTALL=1
