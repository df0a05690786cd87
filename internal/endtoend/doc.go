// Package endtoend holds no code, only tests that use the built binary as an operator does:
// through the scripts, over ssh, and in a browser.
package endtoend
