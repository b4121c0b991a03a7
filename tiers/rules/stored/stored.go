// Package stored keeps rules in etcd, one record for each domain, with the
// audit entries of their changes.
package stored

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	rulesv1 "example.com/rlsd/gen/rlsd/rules/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/tiers/rules"
	"example.com/rlsd/tiers/store"
)

// Domains is the kind of record, named by domain.
const Domains store.Kind[*rulesv1.StoredDomain] = layout.KindRules

// maxJSONBytes bounds what one record may expand to.
const maxJSONBytes = 2 * rules.MaxBytes

// Decode builds the domain that a record holds.
func Decode(record store.Record[*rulesv1.StoredDomain]) (*rules.Domain, error) {
	var config rules.Config
	var domains []*rules.Domain
	text, err := expand(record.Value)
	if err == nil {
		err = json.Unmarshal(text, &config)
	}
	if err == nil {
		// account_quota is not checked again here. The check depends on a replica's flags, so one replica could
		// refuse a record that another had accepted.
		domains, err = rules.Build([]*rules.Config{&config}, rules.Options{})
	}
	if err != nil {
		return nil, fmt.Errorf("the rules of domain %q in etcd cannot be read (%w); apply them again", record.Name, err)
	}
	return domains[0], nil
}

func expand(record *rulesv1.StoredDomain) ([]byte, error) {
	reader, err := gzip.NewReader(bytes.NewReader(record.GetConfig()))
	if err != nil {
		return nil, err
	}
	return io.ReadAll(io.LimitReader(reader, maxJSONBytes))
}

func compress(text []byte) (*rulesv1.StoredDomain, error) {
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write(text)
	err = errors.Join(err, writer.Close())
	return &rulesv1.StoredDomain{Config: compressed.Bytes()}, err
}
