//go:build !linux

package vfs

func (osFile) WriteBack(offset, length int64) {}
