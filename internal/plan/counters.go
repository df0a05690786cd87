package plan

import "encoding/json"

// A Counter names a sum that tasks add to.
type Counter struct {
	Group, Name string
}

// Counters holds sums. A counter that is absent is zero.
type Counters map[Counter]int64

// Add adds every sum in other to c.
func (c Counters) Add(other Counters) {
	for counter, n := range other {
		c[counter] += n
	}
}

// MarshalJSON writes c as an object of groups, each an object of names.
func (c Counters) MarshalJSON() ([]byte, error) {
	groups := map[string]map[string]int64{}
	for counter, n := range c {
		if groups[counter.Group] == nil {
			groups[counter.Group] = map[string]int64{}
		}
		groups[counter.Group][counter.Name] = n
	}
	return json.Marshal(groups)
}

// UnmarshalJSON reads what MarshalJSON wrote.
func (c *Counters) UnmarshalJSON(data []byte) error {
	var groups map[string]map[string]int64
	if err := json.Unmarshal(data, &groups); err != nil {
		return err
	}
	*c = Counters{}
	for group, names := range groups {
		for name, n := range names {
			(*c)[Counter{group, name}] = n
		}
	}
	return nil
}

// The groups of the built-in counters.
const (
	TaskGroup = "Map-Reduce Framework"
	FileGroup = "File System Counters"
	JobGroup  = "Job Counters"
)

// Counters kept by executors. They have Hadoop's names where Hadoop has them.
var (
	MapInputRecords      = Counter{TaskGroup, "Map input records"}
	MapOutputRecords     = Counter{TaskGroup, "Map output records"}
	MapOutputBytes       = Counter{TaskGroup, "Map output bytes"}
	CombineInputRecords  = Counter{TaskGroup, "Combine input records"}
	CombineOutputRecords = Counter{TaskGroup, "Combine output records"}
	ReduceInputGroups    = Counter{TaskGroup, "Reduce input groups"}
	ReduceInputRecords   = Counter{TaskGroup, "Reduce input records"}
	ReduceOutputRecords  = Counter{TaskGroup, "Reduce output records"}
	ReduceShuffleBytes   = Counter{TaskGroup, "Reduce shuffle bytes"}
	RemoteShuffleBytes   = Counter{TaskGroup, "Remote shuffle bytes"}
	ShuffleDiskBytes     = Counter{TaskGroup, "Shuffle bytes written to disk"}
	SpilledRecords       = Counter{TaskGroup, "Spilled Records"}
	SpilledBytes         = Counter{TaskGroup, "Spilled bytes"}
	CacheHits            = Counter{TaskGroup, "Cached partitions read"}
	CacheMisses          = Counter{TaskGroup, "Cached partitions computed"}
	BytesRead            = Counter{FileGroup, "Bytes Read"}
	BytesWritten         = Counter{FileGroup, "Bytes Written"}
)

// Counters kept by the scheduler.
var (
	LaunchedTasks   = Counter{JobGroup, "Launched tasks"}
	FailedTasks     = Counter{JobGroup, "Failed tasks"}
	KilledTasks     = Counter{JobGroup, "Killed tasks"}
	DataLocalTasks  = Counter{JobGroup, "Data-local map tasks"}
	RackLocalTasks  = Counter{JobGroup, "Rack-local map tasks"}
	CacheLocalTasks = Counter{JobGroup, "Cache-local tasks"}
	OtherTasks      = Counter{JobGroup, "Other local map tasks"}
)
