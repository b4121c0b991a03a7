package journal

import (
	"fmt"
	"strconv"
	"strings"

	"example.com/rlsd/internal/etcd/layout"
)

func sequenceText(sequence uint64) string { return fmt.Sprintf("%016x", sequence) }

func journalKey(run string, sequence uint64) string {
	return layout.Journal + run + "/" + sequenceText(sequence)
}

// runOf returns the run in a journal record's key.
func runOf(key string) string {
	run, _, _ := strings.Cut(key[len(layout.Journal):], "/")
	return run
}

func generationPrefix(generation string) string { return layout.SnapshotChunks + generation + "/" }

func chunkKey(generation string, number uint64) string {
	return generationPrefix(generation) + sequenceText(number)
}

// sequenceOf returns the number in a journal record's key, or 0 if there is none.
func sequenceOf(key string) uint64 {
	sequence, _ := strconv.ParseUint(key[strings.LastIndexByte(key, '/')+1:], 16, 64)
	return sequence
}
