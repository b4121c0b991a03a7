package tiers

import (
	"cmp"
	"encoding/base64"
	"encoding/json"

	"google.golang.org/protobuf/proto"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	// maxPageBytes ends a page of large records early, within gRPC's usual 4 MiB.
	maxPageBytes = 2 << 20
)

// cursor is the first item of the next page. Each listing uses the parts it needs.
type cursor struct {
	Name   string `json:"n,omitempty"`
	Second int64  `json:"s,omitempty"`
	Index  int    `json:"i,omitempty"`
}

func (c cursor) token() string {
	encoded, _ := json.Marshal(c) // Strings and numbers always encode.
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// page counts what a listing has gathered.
type page struct {
	start       cursor
	room, bytes int
}

func newPage(size int32, token string) (*page, error) {
	if size < 0 || size > maxPageSize {
		return nil, fail(ErrInvalid, "page_size: give 1 to %d", maxPageSize)
	}
	p := &page{room: cmp.Or(int(size), defaultPageSize)}
	if token == "" {
		return p, nil
	}
	encoded, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || json.Unmarshal(encoded, &p.start) != nil || p.start.Index < 0 {
		return nil, fail(ErrInvalid, "page_token: give the next_page_token of the page before, unchanged")
	}
	return p, nil
}

func (p *page) full() bool { return p.room == 0 || p.bytes >= maxPageBytes }

func addToPage[Item proto.Message](p *page, items *[]Item, item Item) {
	*items = append(*items, item)
	p.room--
	p.bytes += proto.Size(item)
}
