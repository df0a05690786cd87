// Package eventstest makes up the events of programs, for tests that need exact times or very many tasks.
package eventstest

import (
	"fmt"
	"slices"
	"time"

	"github.com/millrace-project/millrace/internal/plan"
)

// Program returns the events of a cluster program with one stage, whose tasks each go to the
// host with the first free slot and take as long as took says. Each host has four slots.
func Program(id string, tasks, hosts int, took func(task, host int) time.Duration) []plan.Event {
	const slots = 4
	start := time.Date(2026, 1, 2, 3, 4, 5, 0, time.UTC)
	all := []plan.Event{
		{Time: start, ProgramStarted: &plan.ProgramStarted{Name: "sample", User: "user", Capacity: plan.Capacity{Slots: hosts * slots, MemoryPerSlot: 1 << 30}}},
		{Time: start, JobStarted: &plan.JobStarted{Job: 1, Result: 1, Stages: []plan.StageInfo{{ID: 1, Name: "map at main.go:7", Tasks: tasks}}}},
		{Time: start, StageStarted: &plan.StageStarted{Job: 1, Stage: 1, Tasks: tasks}},
	}
	free := make([]time.Duration, hosts*slots)
	for task := range tasks {
		slot := slices.Index(free, slices.Min(free))
		began := start.Add(free[slot])
		free[slot] += took(task, slot/slots)
		info := plan.AttemptInfo{
			Attempt: plan.AttemptID{Epoch: 1, Seq: uint64(task + 1)}, Job: 1, Stage: 1, Index: task, Host: fmt.Sprint("host", slot/slots),
			Locality: plan.NodeLocal, Input: fmt.Sprintf("hdfs://master:8020/logs/part-%05d:0+1000", task), Size: 1000,
		}
		counters := plan.Counters{plan.BytesRead: 1000, plan.MapInputRecords: 10, plan.MapOutputRecords: 70, plan.MapOutputBytes: 900}
		all = append(all,
			plan.Event{Time: began, AttemptStarted: &plan.AttemptStarted{AttemptInfo: info}},
			plan.Event{Time: start.Add(free[slot]), AttemptEnded: &plan.AttemptEnded{AttemptInfo: info, Started: began, State: plan.Succeeded, Counters: counters}})
	}
	slices.SortStableFunc(all, func(a, b plan.Event) int { return a.Time.Compare(b.Time) })
	end := start.Add(slices.Max(free))
	all = append(all,
		plan.Event{Time: end, StageEnded: &plan.StageEnded{Job: 1, Stage: 1, State: plan.Succeeded}},
		plan.Event{Time: end, JobEnded: &plan.JobEnded{Job: 1, State: plan.Succeeded, Counters: plan.Counters{plan.BytesRead: int64(1000 * tasks)}}},
		plan.Event{Time: end, ProgramEnded: &plan.ProgramEnded{State: plan.Succeeded}})
	for i := range all {
		all[i].Program = id
	}
	return all
}

// Steady takes from one to two seconds over a task, wherever it runs.
func Steady(task, _ int) time.Duration {
	return time.Second + time.Duration(task*7919%1000)*time.Millisecond
}
