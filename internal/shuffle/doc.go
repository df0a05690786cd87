// Package shuffle holds encoded records: it partitions, sorts, spills, merges, keeps and
// serves them. It knows nothing of their types. Cached partitions use the same machinery.
//
// Records are packed into frames, and never span two:
//
//	record:  u8 key length | u8 value length | key | value
//	    or:  0xFF | u32 key length | u32 value length | key | value
//
// On disk and on the wire a frame has a header, and a segment is one partition's frames:
//
//	frame:   u32 length, top bit set if s2-compressed | u32 CRC32C of length and payload | payload
//	file:    one index entry a partition | segments
//	entry:   u64 offset | u64 length | u32 CRC32C of those and the partition number
//	stream:  for each output asked for: u64 length | u32 CRC32C of it | segment
//
// None of these outlives the program that wrote it.
//
// A frame that a [Reader] has seen is never changed or reused, so decoded strings may point
// into it. Memory limits decide where bytes are, never which bytes or in what order.
package shuffle
