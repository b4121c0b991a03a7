package journal

import "slices"

// Unwritten returns every record that etcd has not acknowledged, in order, with
// everything admitted so far. It does not wait for etcd. A replica that cannot
// write them gives them to its peers to Adopt, and goes on trying itself.
func (j *Journal) Unwritten() []Record {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.seal(true)
	return slices.Clone(j.sealed)
}

// Adopt applies another replica's unwritten record to the table, and writes it
// when etcd allows. It counts once, however many replicas adopt it, and however often.
func (j *Journal) Adopt(r Record) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if r.Run == j.config.Run || j.adopted[r.key()] || r.key() <= j.tailed[r.Run] {
		return nil
	}
	now := j.config.Now().Unix()
	deltas, err := j.newDecoder().decode(r.Value, now)
	if err != nil {
		return err
	}
	j.counts.Load().add(now, deltas)
	j.adopted[r.key()] = true
	j.sealed = append(j.sealed, r)
	return nil
}
