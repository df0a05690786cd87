// Package installtest tries the millrace binary as a new user would, from an empty home
// directory, and runs the manual's shell blocks. It holds only tests.
//
// Those that compile everything several times run only if MILLRACE_TEST_INSTALL is set.
package installtest
