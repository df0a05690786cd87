package protocol

import (
	"fmt"

	"github.com/millrace-project/millrace/internal/plan"
	"github.com/millrace-project/millrace/internal/scheduler"
)

// An Order is a [scheduler.Order] in transit. What is the same for many orders is sent only
// when it changes: the program, a stage's definition, and where its inputs are.
type Order struct {
	Program string           `cbor:"1,keyasint,omitempty"`
	Action  scheduler.Action `cbor:"2,keyasint,omitempty"`
	Attempt plan.AttemptID   `cbor:"3,keyasint"`
	Stage   plan.StageID     `cbor:"4,keyasint,omitempty"`
	Job     plan.JobID       `cbor:"5,keyasint,omitempty"`
	Index   int              `cbor:"6,keyasint,omitempty"`
	Try     int              `cbor:"7,keyasint,omitempty"`
	Task    *plan.Task       `cbor:"8,keyasint,omitempty"`
	Memory  int64            `cbor:"9,keyasint,omitempty"`
	Release *plan.Release    `cbor:"10,keyasint,omitempty"`

	Definition *Stage                   `cbor:"11,keyasint,omitempty"`
	Inputs     map[plan.StageID]Outputs `cbor:"12,keyasint,omitempty"`
}

// Size is roughly the number of bytes in the parts of o that can be large.
func (o *Order) Size() (size int) {
	if o.Definition != nil {
		size = o.Definition.Size()
	}
	if o.Task != nil {
		size += len(o.Task.Data)
	}
	return size
}

// Outputs is a list of [plan.MapOutput] that names each address once.
type Outputs struct {
	Addresses []string
	// Places has an index into Addresses for each of Attempts.
	Places   []uint32
	Attempts []plan.AttemptID
}

func packOutputs(outputs []plan.MapOutput) (packed Outputs) {
	places := map[string]uint32{}
	for _, output := range outputs {
		place, ok := places[output.Address]
		if !ok {
			place = uint32(len(places))
			places[output.Address], packed.Addresses = place, append(packed.Addresses, output.Address)
		}
		packed.Places, packed.Attempts = append(packed.Places, place), append(packed.Attempts, output.Attempt)
	}
	return packed
}

func (o Outputs) unpack() ([]plan.MapOutput, error) {
	outputs := make([]plan.MapOutput, len(o.Attempts))
	for i, attempt := range o.Attempts {
		if i >= len(o.Places) || int(o.Places[i]) >= len(o.Addresses) {
			return nil, fmt.Errorf("map output %d has no address", i)
		}
		outputs[i] = plan.MapOutput{Attempt: attempt, Address: o.Addresses[o.Places[i]]}
	}
	return outputs, nil
}

// shared is what both ends of a connection remember of each program.
type shared[Blobs any] struct {
	current  string
	programs map[string]*sharedProgram[Blobs]
}

type sharedProgram[Blobs any] struct {
	blobs  Blobs
	stages map[plan.StageID]*sharedStage
}

type sharedStage struct {
	stage          *plan.Stage
	inputs         map[plan.StageID][]plan.MapOutput
	epoch, version uint64 // Of the inputs.
}

// follow makes the changes that an order implies, and returns its program.
func (s *shared[Blobs]) follow(order *scheduler.Order) *sharedProgram[Blobs] {
	s.current = order.Program
	p := s.programs[order.Program]
	switch {
	case order.Action == scheduler.Drop:
		delete(s.programs, order.Program)
	case order.Action == scheduler.Forget && p != nil:
		for _, id := range order.Release.Stages {
			delete(p.stages, id)
		}
	case order.Action == scheduler.Launch && p == nil:
		if s.programs == nil {
			s.programs = map[string]*sharedProgram[Blobs]{}
		}
		p = &sharedProgram[Blobs]{stages: map[plan.StageID]*sharedStage{}}
		s.programs[order.Program] = p
	}
	return p
}

// A Packer prepares the orders sent on one connection. The zero value is ready.
type Packer struct {
	shared[StagePacker]
}

// Pack returns orders as they should be sent, as one or more messages.
func (p *Packer) Pack(orders []scheduler.Order) [][]Order {
	packed := make([]Order, len(orders))
	for i := range orders {
		packed[i] = p.pack(&orders[i])
	}
	return Pieces(packed, (*Order).Size)
}

func (p *Packer) pack(order *scheduler.Order) Order {
	packed := Order{Action: order.Action, Attempt: order.Attempt, Stage: order.Stage, Memory: order.Memory}
	if order.Program != "" && order.Program != p.current {
		packed.Program = order.Program
	} else {
		order.Program = p.current
	}
	program := p.follow(order)
	if order.Action == scheduler.Forget || order.Action == scheduler.Prune {
		packed.Release = &order.Release
	}
	if order.Action != scheduler.Launch {
		return packed
	}
	a := order.Assignment
	packed.Job, packed.Index, packed.Try, packed.Task = a.Job, a.Index, a.Try, &a.Task
	st := program.stages[order.Stage]
	if st == nil {
		st = &sharedStage{}
		program.stages[order.Stage] = st
		definition := program.blobs.Pack(a.Stage)
		definition.Stage.Tasks, packed.Definition = nil, &definition
	}
	if len(a.Inputs) > 0 && (st.epoch != a.Attempt.Epoch || st.version != order.InputsVersion) {
		st.epoch, st.version, packed.Inputs = a.Attempt.Epoch, order.InputsVersion, map[plan.StageID]Outputs{}
		for id, outputs := range a.Inputs {
			packed.Inputs[id] = packOutputs(outputs)
		}
	}
	return packed
}

// An Unpacker undoes a Packer's work. It must see every order, in order.
type Unpacker struct {
	shared[StageUnpacker]
}

// Unpack returns the order that was packed.
func (u *Unpacker) Unpack(packed *Order) (scheduler.Order, error) {
	order := scheduler.Order{Program: packed.Program, Action: packed.Action, Attempt: packed.Attempt, Stage: packed.Stage, Memory: packed.Memory}
	if order.Program == "" {
		order.Program = u.current
	}
	if packed.Release != nil {
		order.Release = *packed.Release
	}
	program := u.follow(&order)
	if order.Action != scheduler.Launch {
		return order, nil
	}
	if packed.Definition != nil {
		stage, err := program.blobs.Unpack(*packed.Definition)
		if err != nil {
			return order, err
		}
		program.stages[order.Stage] = &sharedStage{stage: stage}
	}
	st := program.stages[order.Stage]
	if st == nil || packed.Task == nil {
		return order, fmt.Errorf("%v lacks its stage or its task", order.Attempt)
	}
	if packed.Inputs != nil {
		// Later attempts have greater numbers, so this one's serves as a version.
		st.inputs, st.version = map[plan.StageID][]plan.MapOutput{}, order.Attempt.Seq
		for id, outputs := range packed.Inputs {
			var err error
			if st.inputs[id], err = outputs.unpack(); err != nil {
				return order, err
			}
		}
	}
	order.InputsVersion = st.version
	order.Assignment = &plan.Assignment{
		Attempt: order.Attempt, Job: packed.Job, Stage: st.stage, Index: packed.Index, Task: *packed.Task, Try: packed.Try, Inputs: st.inputs,
	}
	return order, nil
}
