package conf

import "time"

// Settings of the scheduler. A program sets them for itself, except where the help says otherwise.
var (
	MaxLosses = declare("millrace.task.max.losses", "10", atLeast(1),
		"How many times a task may lose its input or its tasktracker before its job fails.")
	LocalityWait = declare("millrace.locality.wait", "1s", duration(time.Millisecond),
		"How long a free slot waits before it takes a task whose input is elsewhere in its rack. It waits twice that for another rack, and three times for a partition cached elsewhere.")
	Speculate = declare("mapreduce.map.speculative", "true", boolean,
		"Whether a straggling task of any stage gets a second attempt on another tasktracker.", "mapred.map.tasks.speculative.execution")
	SpeculateAfter = declare("millrace.speculation.min.runtime", "5s", duration(time.Millisecond),
		"The least time that an attempt runs before it can count as a straggler.")
	KillGrace = declare("millrace.task.kill.grace", "10s", duration(time.Millisecond),
		"How long a killed attempt may take to stop before its executor is killed. On a cluster, the jobtracker's value applies.")
)
