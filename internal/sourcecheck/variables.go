package sourcecheck

import (
	"cmp"
	"go/token"
	"go/types"
	"slices"
)

// usage is how the two sides use one package-level variable. Code that both run is the task's
// if it reads, and neither's if it writes: each process then fills the variable for itself.
type usage struct {
	taskRead, driverRead     token.Pos
	taskWrites, driverWrites []*write
	customFlag               token.Pos
}

func earliest(a, b token.Pos) token.Pos { return min(cmp.Or(a, b), b) }

func (v *verdict) usages() map[*types.Var]*usage {
	all := map[*types.Var]*usage{}
	of := func(variable *types.Var) *usage {
		all[variable] = cmp.Or(all[variable], new(usage))
		return all[variable]
	}
	for n, b := range v.bodies {
		_, initialises := n.(*types.Var)
		inTask, inDriver := v.task[n] && !initialises, v.driver[n] && !initialises
		for _, r := range b.reads {
			if u := of(r.variable); inTask {
				u.taskRead = earliest(u.taskRead, r.pos)
			} else if inDriver {
				u.driverRead = earliest(u.driverRead, r.pos)
			}
		}
		for _, w := range b.writes {
			if !isGlobal(w.variable) || !v.isReal(w) {
				continue
			}
			switch u := of(w.variable); {
			case w.kind == customFlag:
				u.customFlag = earliest(u.customFlag, w.pos)
			case w.kind == standardFlag && v.early[n], inTask == inDriver:
			case inTask:
				u.taskWrites = append(u.taskWrites, w)
			default:
				u.driverWrites = append(u.driverWrites, w)
			}
		}
	}
	return all
}

// firstAlone returns the first of writes that the other side does not make too, as it does
// when both call a method of a cache.
func firstAlone(writes, others []*write) (first token.Pos) {
	for _, w := range writes {
		if w.via == nil || !slices.ContainsFunc(others, func(other *write) bool { return other.via == w.via }) {
			first = earliest(first, w.pos)
		}
	}
	return first
}

const orDirective = "\n\tIf each process should have its own, put " + Directive + " in the variable's comment"

func (v *verdict) checkVariables() {
	sources := v.findSources()
	for variable, u := range v.usages() {
		name := variable.Name()
		if v.bodies[variable] == nil {
			name = variable.Pkg().Name() + "." + name
		}
		byDriver, byTask := firstAlone(u.driverWrites, u.taskWrites), firstAlone(u.taskWrites, u.driverWrites)
		switch {
		case v.perProcess[variable], name == "time.Local":
		case u.taskRead.IsValid() && name == "os.Args":
			v.report(u.taskRead, "task code reads os.Args, but executors do not get the driver's arguments.\n\tPass the value with mapreduce.Bind")
		case u.taskRead.IsValid() && u.customFlag.IsValid():
			v.report(u.taskRead, "task code reads %s, which is a flag (%s) of a type that is not sent to executors.\n"+
				"\tPass its value with mapreduce.Bind", name, v.place(u.customFlag))
		case u.taskRead.IsValid() && byDriver.IsValid():
			v.report(u.taskRead, "task code reads the package-level variable %s, which the driver assigns (%s); executors never see that.\n"+
				"\tPass the value with mapreduce.Bind or, if it is the same in every run, set it in init."+orDirective, name, v.place(byDriver))
		case u.taskRead.IsValid() && sources[variable] != "":
			v.report(u.taskRead, "task code reads the package-level variable %s, which each process initialises for itself from %s.\n"+
				"\tCompute the value in Run, and pass it with mapreduce.Bind."+orDirective, name, sources[variable])
		case u.driverRead.IsValid() && byTask.IsValid():
			v.report(byTask, "task code assigns the package-level variable %s, which the driver reads (%s); the driver never sees that.\n"+
				"\tEmit the value, or count with Task.Add."+orDirective, name, v.place(u.driverRead))
		}
	}
}

// findSources gives, for each variable and function whose value can differ between processes
// as they start, the call that makes it so.
func (v *verdict) findSources() map[node]string {
	sources := map[node]string{}
	for changed := true; changed; {
		changed = false
		spread := func(to node, source string, from []node) {
			for _, n := range from {
				source = cmp.Or(source, sources[n])
				if variable, ok := n.(*types.Var); ok && pathOf(variable) == "os" && variable.Name() == "Args" {
					source = cmp.Or(source, "os.Args")
				}
			}
			if source != "" && sources[to] == "" {
				sources[to], changed = source, true
			}
		}
		for n, b := range v.bodies {
			_, initialises := n.(*types.Var)
			if !initialises {
				spread(n, b.source, b.calls)
				for _, r := range b.reads {
					spread(n, "", []node{r.variable})
				}
			}
			for _, w := range b.writes {
				if (initialises || v.early[n]) && w.kind != standardFlag && v.isReal(w) {
					spread(w.variable, w.source, w.from)
				}
			}
		}
	}
	return sources
}
