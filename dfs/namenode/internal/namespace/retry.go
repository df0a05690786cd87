package namespace

import "github.com/millrace-project/millrace/dfs/namenode/internal/edits"

const (
	retryMillis = 10 * 60 * 1000
	maxRetries  = 200_000
)

// A retryCache remembers the recent edits that succeeded and must not be made twice. It is
// replicated state, so a call that is sent again after a restart is recognised too.
type retryCache struct {
	inodes map[string]uint64
	order  []*edits.Retry // Oldest first.
}

func (c *retryCache) lookup(key []byte) (inode uint64, found bool) {
	inode, found = c.inodes[string(key)]
	return inode, found
}

func (c *retryCache) add(retry *edits.Retry) {
	for len(c.order) >= maxRetries || len(c.order) > 0 && c.order[0].Time+retryMillis < retry.Time {
		delete(c.inodes, string(c.order[0].Key))
		c.order[0], c.order = nil, c.order[1:]
	}
	if c.inodes == nil {
		c.inodes = map[string]uint64{}
	}
	c.inodes[string(retry.Key)] = retry.Inode
	c.order = append(c.order, retry)
}
