package adminmsg

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"example.com/rlsd/tiers"
)

const (
	defaultPageSize = 100
	maxPageSize     = 1000
	// MaxPageBytes ends a page of large records early, within gRPC's usual 4 MiB.
	MaxPageBytes = 2 << 20
)

// Cursor is the first item of the next page. Each listing uses the parts it needs.
type Cursor struct {
	Name   string `json:"n,omitempty"`
	Second int64  `json:"s,omitempty"`
	Index  int    `json:"i,omitempty"`
}

// Token is the cursor as a next_page_token.
func (c Cursor) Token() string {
	encoded, _ := json.Marshal(c) // Strings and numbers always encode.
	return base64.RawURLEncoding.EncodeToString(encoded)
}

// Page counts what a listing has gathered.
type Page struct {
	Start       Cursor
	left, bytes int
}

// NewPage reads a request's page_size and page_token.
func NewPage(size int32, token string) (*Page, error) {
	if size < 0 || size > maxPageSize {
		return nil, tiers.Invalid("page_size", "give 1 to %d", maxPageSize)
	}
	p := &Page{left: cmp.Or(int(size), defaultPageSize)}
	if token == "" {
		return p, nil
	}
	encoded, err := base64.RawURLEncoding.DecodeString(token)
	if err != nil || json.Unmarshal(encoded, &p.Start) != nil || p.Start.Index < 0 {
		return nil, tiers.Invalid("page_token", "give the next_page_token of the page before, unchanged")
	}
	return p, nil
}

// Full says that the next item belongs to the next page.
func (p *Page) Full() bool { return p.left == 0 || p.bytes >= MaxPageBytes }

// AddToPage appends an item to a response's list, and counts it.
func AddToPage[Item proto.Message](p *Page, items *[]Item, item Item) {
	*items = append(*items, item)
	p.left--
	p.bytes += proto.Size(item)
}

// Matches reports whether one of the texts holds what a listing is searched for, in any case.
func Matches(search string, texts ...string) bool {
	search = strings.ToLower(search)
	return search == "" || slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(strings.ToLower(text), search) })
}
