package journal

import (
	"fmt"
	"strconv"
	"strings"
)

// The keys in etcd. docs/storage.md describes their values.
const (
	// Prefix is what the journal's mirror follows. The members are under it too,
	// so that a replica's departure is seen after its last record.
	Prefix        = "/rlsd/cluster/"
	snapshotKey   = Prefix + "snapshot"
	journalPrefix = Prefix + "journal/"

	// These are outside the watch: a running replica has no use for them.
	chunksPrefix  = "/rlsd/snapshots/"
	writersPrefix = "/rlsd/writers/"
)

func sequenceText(sequence uint64) string { return fmt.Sprintf("%016x", sequence) }

func journalKey(writer string, sequence uint64) string {
	return journalPrefix + writer + "/" + sequenceText(sequence)
}

// writerOf returns the writer in a journal record's key.
func writerOf(key string) string {
	writer, _, _ := strings.Cut(key[len(journalPrefix):], "/")
	return writer
}

func generationPrefix(generation string) string { return chunksPrefix + generation + "/" }

func chunkKey(generation string, number uint64) string {
	return generationPrefix(generation) + sequenceText(number)
}

// sequenceOf returns the number in a journal record's key, or 0 if there is none.
func sequenceOf(key string) uint64 {
	sequence, _ := strconv.ParseUint(key[strings.LastIndexByte(key, '/')+1:], 16, 64)
	return sequence
}
