package dfs_test

import (
	"bufio"
	"bytes"
	"strings"
	"testing"

	"github.com/millrace-project/millrace/dfs"
	"github.com/millrace-project/millrace/internal/hdfswire"
	"github.com/millrace-project/millrace/internal/hdfswire/pb"
	"github.com/millrace-project/millrace/internal/storetest"
)

// FuzzPackets checks that whatever a datanode sends, a reader gets no wrong byte and no early end.
func FuzzPackets(f *testing.F) {
	d, want := storetest.HDFS(f), strings.Repeat("x", 40)
	d.Write(tree{"file": want})
	answer := func(chunkSize int, data string) []byte {
		sums := hdfswire.DefaultChecksum
		sums.ChunkSize = chunkSize
		wire, _ := hdfswire.AppendMessage(nil, &pb.OpReply{Status: new(pb.Status_SUCCESS), Read: &pb.ReadInfo{Checksum: sums.Proto(), Offset: new(int64(0))}})
		sums.ChunkSize = max(chunkSize, 1)
		wire = append((&hdfswire.Packet{Sums: sums.Append(nil, []byte(data)), Data: []byte(data)}).AppendHead(wire), data...)
		return (&hdfswire.Packet{Offset: int64(len(data)), Seqno: 1, Last: true}).AppendHead(wire)
	}
	good := answer(16, want)
	f.Add(good)
	f.Add(answer(0, want))
	f.Add(answer(16, want[:16]))
	f.Fuzz(func(t *testing.T, wire []byte) {
		got, err := dfs.ReadCanned(t.Context(), d.FS, d.Join("file"), wire)
		var reply pb.OpReply
		_ = hdfswire.ReadMessage(bufio.NewReader(bytes.NewReader(wire)), &reply)
		if sums := reply.GetRead().GetChecksum(); sums.GetType() == 0 || sums.GetChunkSize() == 0 {
			return // The library believes a datanode that says it has no checksums, as Apache's may.
		}
		if strings.Trim(string(got), "x") != "" || (err == nil || bytes.Equal(wire, good)) && len(got) < len(want) {
			t.Fatalf("got %q, %v", got, err)
		}
	})
}
