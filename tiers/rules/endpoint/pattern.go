package endpoint

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// Pattern is the endpoints that a rule names.
type Pattern struct {
	methods methodSet
	// parts is the path as it was written, split at its stars.
	parts [][]byte
	// Folded is the path as an index should hold it.
	Folded string
	// ByFormat is set for a path such as /*.css. Some frameworks route /private.css
	// to the handler of /private, so no request is certain to be what it names.
	ByFormat bool
	// namesFormat is set if the last segment has a dot, as in /openapi.json.
	namesFormat bool
}

// ParsePattern reads a method or *, a space, and a path with wildcards.
func ParsePattern(value string) (*Pattern, error) {
	method, written, _ := strings.Cut(value, " ")
	written = strings.TrimLeft(written, " ")
	pattern := &Pattern{methods: anyMethod}
	if method != "*" {
		pattern.methods = methodNamed([]byte(method))
	}
	switch {
	case !strings.HasPrefix(written, "/") && !strings.HasPrefix(written, "*"):
		return nil, errors.New(`write a method or *, a space, and a path, as in "POST /reports*"`)
	case pattern.methods == otherMethod:
		return nil, fmt.Errorf("%.20q is no HTTP method; write one method, or * for all", method)
	case strings.ContainsAny(written, "?#"):
		return nil, errors.New("only the path is matched, so leave out the query")
	}
	pattern.parts = bytes.Split(decodeUnavoidable(nil, []byte(written)), []byte("*"))
	pattern.Folded = string(fold(nil, mergeSlashes(nil, decodeWithinSegments(nil, []byte(written)))))
	_, afterStar, _ := strings.Cut(path.Base(written), "*")
	pattern.ByFormat = strings.Contains(afterStar, ".")
	pattern.namesFormat = strings.Contains(path.Base(written), ".")
	return pattern, nil
}

// MatchesMethod reports whether the pattern names any method that the request may be taken for.
func (p *Pattern) MatchesMethod(request *Request) bool { return p.methods&request.methods != 0 }

// MatchesEvery reports whether the pattern, exactly as it was written, matches every reading of the request.
func (p *Pattern) MatchesEvery(request *Request) bool {
	return !p.ByFormat && request.methods&^p.methods == 0 &&
		!slices.ContainsFunc(request.paths, func(path []byte) bool { return !p.matchesWithAndWithoutFormat(path) })
}

// matchesWithAndWithoutFormat keeps /reports.ping, which may be /reports in the format "ping", from passing for /*ping.
func (p *Pattern) matchesWithAndWithoutFormat(path []byte) bool {
	bare, hasFormat := withoutFormat(path)
	if !hasFormat || p.namesFormat {
		return p.matchesPath(path)
	}
	return p.matchesPath(path) && p.matchesPath(bare[0]) && p.matchesPath(bare[1])
}

func (p *Pattern) matchesPath(path []byte) bool {
	path, found := bytes.CutPrefix(path, p.parts[0])
	if len(p.parts) == 1 {
		return found && len(path) == 0
	}
	last := len(p.parts) - 1
	for i := 1; found && i < last; i++ {
		_, path, found = bytes.Cut(path, p.parts[i])
	}
	return found && bytes.HasSuffix(path, p.parts[last])
}
