// Package millrace holds a copy of the framework for the millrace command, which writes it
// out for new jobs and clusters. That way the binary alone is a whole installation.
//
// Jobs import the packages mapreduce and rdd instead.
package millrace

import "embed"

// Source is all that a job can import, with the module's files, scripts and default settings.
//
//go:embed LICENSE go.mod go.sum conf dfs internal mapreduce rdd scripts
var Source embed.FS
