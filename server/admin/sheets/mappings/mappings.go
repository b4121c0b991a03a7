// Package mappings remembers how people mapped the columns of their sheets, so that
// next month's sheet needs no mapping.
//
// A mapping belongs to a whole set of headings. "Renewal" may be the end of the
// contract in one team's sheet and only a reminder in another's, so a choice is
// never carried over to a sheet that merely shares a heading.
package mappings

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"google.golang.org/protobuf/proto"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	sheetsv1 "example.com/rlsd/gen/rlsd/sheets/v1"
	"example.com/rlsd/internal/etcd/layout"
	"example.com/rlsd/server/admin/sheets/fileformat"
	"example.com/rlsd/tiers"
	"example.com/rlsd/tiers/store"
)

const records store.Kind[*sheetsv1.ColumnMapping] = layout.KindColumnMappings

// Every replica holds the mappings in memory, so their number and size are bounded.
const (
	maxMappings = 100
	maxHeadings = 200
)

type record = store.Record[*sheetsv1.ColumnMapping]

// Recall gives the choices of the remembered sheet that has the most of these
// headings and no other. Of two such sheets, it takes the one that was mapped later.
func Recall(ctx context.Context, s *store.Store, headings []string) (choices []*adminv1.ColumnChoice, err error) {
	state, err := s.Sync(ctx)
	if err != nil {
		return nil, err
	}
	written := map[string]string{}
	for _, heading := range headings {
		written[fileformat.NormalHeading(heading)] = heading
	}
	var best record
	for other := range records.All(state) {
		fits := !slices.ContainsFunc(other.Value.Headings, func(heading string) bool { return written[heading] == "" })
		if fits && cmp.Or(cmp.Compare(len(other.Value.Headings), len(best.Value.GetHeadings())), cmp.Compare(other.Version, best.Version)) > 0 {
			best = other
		}
	}
	for _, choice := range best.Value.GetChoices() {
		choices = append(choices, &adminv1.ColumnChoice{Heading: written[choice.Heading], Field: choice.Field})
	}
	return choices, nil
}

// Remember replaces the choices for a sheet with these headings.
func Remember(ctx context.Context, s *store.Store, headings []string, choices []*adminv1.ColumnChoice) error {
	mapping, err := readMapping(headings, choices)
	if err != nil {
		return err
	}
	name := fmt.Sprintf("%.16x", sha256.Sum256(fmt.Appendf(nil, "%q", mapping.Headings)))
	_, err = s.Write(ctx, store.Intent{}, func(tx *store.Tx) error {
		old, known := records.Get(tx.State, name)
		if known && proto.Equal(old.Value, mapping) {
			return nil
		}
		records.Put(tx, name, mapping)
		if all := slices.Collect(records.All(tx.State)); !known && len(all) >= maxMappings {
			records.Delete(tx, slices.MinFunc(all, func(a, b record) int { return cmp.Compare(a.Version, b.Version) }).Name)
		}
		return nil
	})
	return err
}

func readMapping(headings []string, choices []*adminv1.ColumnChoice) (*sheetsv1.ColumnMapping, error) {
	isTooLong := func(heading string) bool { return len(heading) > fileformat.MaxHeadingBytes }
	if len(headings) == 0 || max(len(headings), len(choices)) > maxHeadings || slices.ContainsFunc(headings, isTooLong) {
		return nil, tiers.Invalid("headings", "give 1 to %d headings, of up to %d bytes each", maxHeadings, fileformat.MaxHeadingBytes)
	}
	mapping := &sheetsv1.ColumnMapping{}
	for _, heading := range headings {
		mapping.Headings = append(mapping.Headings, fileformat.NormalHeading(heading))
	}
	slices.Sort(mapping.Headings)
	for _, given := range choices {
		choice := &sheetsv1.ColumnChoice{Heading: fileformat.NormalHeading(given.GetHeading())}
		if given.GetField() != "" {
			parsed, err := fileformat.ParseMapping("heading=" + given.GetField())
			if err != nil {
				return nil, tiers.Invalid("choices", "%v", err)
			}
			choice.Field = parsed.Field
		}
		// A form may still hold the choice for a column that the corrected file has lost.
		if slices.Contains(mapping.Headings, choice.Heading) {
			mapping.Choices = append(mapping.Choices, choice)
		}
	}
	slices.SortStableFunc(mapping.Choices, func(a, b *sheetsv1.ColumnChoice) int { return cmp.Compare(a.Heading, b.Heading) })
	return mapping, nil
}
