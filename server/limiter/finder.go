package limiter

import "slices"

// maxSearched is the number of keys up to which a search beats a map.
const maxSearched = 8

// finder numbers distinct keys in the order in which they are added.
type finder struct {
	keys []string
	// places is nil until there are too many keys to search.
	places map[string]int
}

func (f *finder) reset() { f.keys, f.places = f.keys[:0], nil }

func (f *finder) find(key string) int {
	if f.places == nil {
		return slices.Index(f.keys, key)
	}
	if place, found := f.places[key]; found {
		return place
	}
	return none
}

func (f *finder) add(key string) (place int) {
	place, f.keys = len(f.keys), append(f.keys, key)
	if f.places == nil && place == maxSearched {
		f.places = map[string]int{}
	}
	for next := len(f.places); f.places != nil && next <= place; next++ {
		f.places[f.keys[next]] = next
	}
	return place
}
