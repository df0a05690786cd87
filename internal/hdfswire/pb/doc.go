// Package pb holds the messages of Hadoop's client protocols that our servers use.
//
// Its protobuf package and file paths differ from Hadoop's, because the HDFS client
// registers those in the same process.
package pb

//go:generate protoc -I ../../.. --go_out=../../.. --go_opt=paths=source_relative internal/hdfswire/pb/replies.proto internal/hdfswire/pb/requests.proto
