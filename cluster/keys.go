package cluster

import "fmt"

// The keys in etcd. docs/storage.md describes their values.
const (
	mirroredPrefix = "/rlsd/cluster/"
	secretKey      = mirroredPrefix + "secret"
	snapshotKey    = mirroredPrefix + "snapshot"
	membersPrefix  = mirroredPrefix + "members/"
	journalPrefix  = mirroredPrefix + "journal/"

	// These are outside the watch: a running replica has no use for them.
	chunksPrefix  = "/rlsd/snapshots/"
	writersPrefix = "/rlsd/writers/"
)

func sequenceText(sequence uint64) string { return fmt.Sprintf("%016x", sequence) }

func journalKey(incarnation string, sequence uint64) string {
	return journalPrefix + incarnation + "/" + sequenceText(sequence)
}

func generationPrefix(generation string) string { return chunksPrefix + generation + "/" }
