// Package edits holds the records that the namenode stores. See edits.proto.
package edits

//go:generate protoc -I ../../../.. --go_out=../../../.. --go_opt=paths=source_relative dfs/namenode/internal/edits/edits.proto
