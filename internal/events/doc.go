// Package events keeps what happened to programs, and makes sense of it.
//
// A [Recorder] in the jobtracker, or a [Monitor] in a local program, appends each program's
// [plan.Event]s to a file in the [History]. Whoever wants to look, while the program runs or
// long after, replays that file into a [Program], which gives the [Report], the [Timeline]
// and the [Finding]s. So live pages and history are one mechanism, and a jobtracker spends
// no memory on programs that nobody is looking at.
package events
