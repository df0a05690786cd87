// Package format reads and writes files for jobs and datasets. It holds the text formats
// and what all file formats share. Its subpackages add CSV, JSON Lines, SequenceFile,
// Parquet and SQL databases.
//
// # Paths
//
// An input path is a file, a directory or a glob, in any store. Names that start with a dot
// or an underscore are skipped. Subdirectories named KEY=VALUE are read, and any other is an
// error unless mapreduce.input.fileinputformat.input.dir.recursive is set. A file whose name
// ends with .gz, .zst, .deflate, .snappy, .lz4 or .bz2 is decompressed.
//
// # Records
//
// A string that an input emits is safe to keep. It may be part of a larger buffer, so
// use strings.Clone on the few that you keep for long.
//
// # Formats of your own
//
// [Files] turns a [Decoder] into an input, with listing, splitting and decompression done.
// An output format is any [mapreduce.Format]; [Appending] makes one from a single function.
package format
