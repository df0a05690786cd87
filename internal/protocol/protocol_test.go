package protocol

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/scheduler"
)

var blob = plan.Blob{ID: [16]byte{1}, Data: bytes.Repeat([]byte("blob"), 1000)}

func launch(program string, stage plan.StageID, seq, version uint64) scheduler.Order {
	attempt := plan.AttemptID{Epoch: 1, Seq: seq}
	return scheduler.Order{
		Program: program, Action: scheduler.Launch, Attempt: attempt, Stage: stage, InputsVersion: version, Memory: 1 << 30,
		Assignment: &plan.Assignment{
			Attempt: attempt, Job: 2, Index: 3, Try: 4, Task: plan.Task{Data: []byte("split")},
			Stage:  &plan.Stage{ID: stage, Name: program, Code: []byte("code"), Blobs: []plan.Blob{blob}},
			Inputs: map[plan.StageID][]plan.MapOutput{1: {{Attempt: plan.AttemptID{Seq: version}, Address: "a"}, {Address: "b"}, {Address: "a"}}},
		},
	}
}

func encode(t testing.TB, p *Packer, orders ...scheduler.Order) []byte {
	var wire bytes.Buffer
	if err := WriteMessage(&wire, p.Pack(orders)[0]); err != nil {
		t.Fatal(err)
	}
	return wire.Bytes()
}

func TestOrdersArriveWholeAndBlobsOnce(t *testing.T) {
	var p Packer
	var u Unpacker
	for i, step := range []struct {
		order    scheduler.Order
		withBlob bool
	}{
		{launch("p", 2, 1, 1), true},
		{launch("p", 2, 2, 1), false},
		{launch("q", 2, 3, 3), true},
		{launch("p", 2, 4, 4), false},
		{scheduler.Order{Program: "p", Action: scheduler.Forget, Release: plan.Release{Stages: []plan.StageID{2}}}, false},
		{launch("p", 3, 5, 5), false},
		{scheduler.Order{Program: "p", Action: scheduler.Drop}, false},
		{launch("p", 3, 6, 5), true},
	} {
		wire := encode(t, &p, step.order)
		packed, err := ReadMessage[[]Order](bytes.NewReader(wire))
		if err != nil {
			t.Fatal(err)
		}
		got, err := u.Unpack(&packed[0])
		got.InputsVersion = step.order.InputsVersion
		if err != nil || !reflect.DeepEqual(got, step.order) || (len(wire) > len(blob.Data)) != step.withBlob {
			t.Errorf("order %d took %d bytes, and arrived as %+v, %v", i, len(wire), got, err)
		}
	}
}

func TestUnusedBlobsExpire(t *testing.T) {
	var p StagePacker
	var u StageUnpacker
	for i := range 100 {
		st := &plan.Stage{Blobs: []plan.Blob{{ID: [16]byte{byte(i % 40)}, Data: []byte{byte(i % 40)}}}}
		if got, err := u.Unpack(p.Pack(st)); err != nil || !reflect.DeepEqual(got, st) || len(u.blobs) > blobLife {
			t.Fatalf("stage %d arrived as %+v, %v, with %d blobs kept", i, got, err, len(u.blobs))
		}
	}
}

func TestLongMessage(t *testing.T) {
	var wire bytes.Buffer
	want := bytes.Repeat([]byte("0123456"), 1<<20)
	if err := WriteMessage(&wire, want); err != nil {
		t.Fatal(err)
	}
	if _, err := ReadMessage[[]byte](bytes.NewReader(wire.Bytes()[:wire.Len()-1])); err == nil {
		t.Error("a message that was cut short was accepted")
	}
	if got, err := ReadMessage[[]byte](&wire); err != nil || !bytes.Equal(got, want) {
		t.Errorf("got %d bytes, %v", len(got), err)
	}
}

func FuzzOrders(f *testing.F) {
	f.Add(encode(f, &Packer{}, launch("p", 2, 1, 1), launch("p", 3, 2, 1)))
	f.Fuzz(func(t *testing.T, wire []byte) {
		var u Unpacker
		orders, _ := ReadMessage[[]Order](bytes.NewReader(wire))
		for i := range orders {
			if order, err := u.Unpack(&orders[i]); err == nil && order.Action == scheduler.Launch && order.Assignment.Stage == nil {
				t.Error("a launch without a stage")
			}
		}
	})
}
