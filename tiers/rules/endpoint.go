package rules

import (
	"bytes"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
)

// methodSet has a bit for each name in knownMethods, and one for all other texts.
type methodSet uint32

// knownMethods are those that a rule may name. A fixed list catches a misspelt
// one, and keeps the work small however many methods a request claims to have.
func knownMethods() [22]string {
	return [...]string{
		"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "QUERY", "CONNECT", "TRACE",
		"COPY", "LINK", "LOCK", "MKCOL", "MOVE", "PROPFIND", "PROPPATCH", "PURGE", "REPORT", "SEARCH", "UNLINK", "UNLOCK",
	}
}

const (
	methodGet methodSet = 1 << iota
	methodHead
	otherMethod methodSet = 1 << 31
	anyMethod             = ^methodSet(0)
)

// methodsIn reads methods that are separated by commas, in any case of letters.
func methodsIn(list []byte) (methods methodSet) {
	for name := range bytes.SplitSeq(list, []byte(",")) {
		methods |= methodNamed(bytes.TrimSpace(name))
	}
	return methods
}

func methodNamed(name []byte) methodSet {
	for i, known := range knownMethods() {
		if len(name) == len(known) && bytes.EqualFold(name, []byte(known)) {
			return 1 << i
		}
	}
	return otherMethod
}

// AppendEndpoint appends the value of an EndpointKey entry. The first method is the request's
// own, and any others come from headers that override it. The target is the path with its query.
func AppendEndpoint(dst []byte, methods [][]byte, target []byte) []byte {
	for i, method := range methods {
		if i > 0 {
			dst = append(dst, ',')
		}
		// A client writes the overrides. With a space in one, it could pass off the rest as the path.
		for _, b := range method {
			if b != ' ' {
				dst = append(dst, b)
			}
		}
	}
	return append(append(dst, ' '), target...)
}

// endpoint is every method and path that a framework might take one request for.
type endpoint struct {
	methods methodSet
	readings
	// scratch holds one text at a time, while it is decoded or folded.
	scratch []byte
}

// read takes a value such as "POST /reports?format=csv". It reports false if the path has too many readings.
func (e *endpoint) read(value []byte) bool {
	methods, target, _ := bytes.Cut(value, []byte(" "))
	path, query, _ := bytes.Cut(target, []byte("?"))
	e.methods = methodsIn(methods) | e.overridesIn(query)
	if e.methods&methodHead != 0 {
		// Frameworks answer HEAD with the handler of GET, which does all its work.
		e.methods |= methodGet
	}
	return e.readings.read(withoutOrigin(path))
}

// overridesIn returns the methods that the query's _method parameters name.
func (e *endpoint) overridesIn(query []byte) (methods methodSet) {
	for parameter := range bytes.FieldsFuncSeq(query, func(r rune) bool { return r == '&' || r == ';' }) {
		e.scratch = decodeAll(e.scratch[:0], parameter)
		name, value, _ := bytes.Cut(e.scratch, []byte("="))
		// PHP drops leading blanks from a parameter's name, and reads a dot in it as an underscore.
		name = bytes.TrimLeft(name, " +")
		if bytes.EqualFold(name, []byte("_method")) || string(name) == ".method" {
			methods |= methodsIn(bytes.Trim(value, "+"))
		}
	}
	return methods
}

// withoutOrigin reads http://host/path, which HTTP allows in the place of a path, as /path.
func withoutOrigin(target []byte) []byte {
	if bytes.HasPrefix(target, []byte("/")) {
		return target
	}
	_, rest, isURL := bytes.Cut(target, []byte("://"))
	if !isURL {
		return target
	}
	return rest[len(before(rest, "/")):]
}

// appendName appends one name for all spellings of the request, without its query.
func (e *endpoint) appendName(dst, value []byte) []byte {
	method := before(value, ", ")
	switch methodNamed(method) {
	case methodHead:
		method = []byte("GET")
	case otherMethod:
		method = []byte("*")
	}
	// Tidying never lengthens a path, so the shortest reading is the tidiest.
	e.scratch = fold(e.scratch[:0], slices.MinFunc(e.paths, func(a, b []byte) int {
		if len(a) != len(b) {
			return len(a) - len(b)
		}
		return bytes.Compare(a, b)
	}))
	name := e.scratch
	if bare, hasFormat := withoutFormat(name); hasFormat {
		name = bare[1]
	}
	dst = append(append(dst, bytes.ToUpper(method)...), " /"...)
	return append(dst, bytes.TrimLeft(name, "/")...)
}

// endpointPattern is the value of a node whose key is EndpointKey.
type endpointPattern struct {
	methods methodSet
	// parts is the path as it was written, split at its stars.
	parts [][]byte
	// folded is the path as the index holds it.
	folded string
	// byFormat is set for a path such as /*.css. Some frameworks route /private.css
	// to the handler of /private, so no request is certain to be what it names.
	byFormat bool
}

func parseEndpointPattern(value string) (*endpointPattern, error) {
	method, written, _ := strings.Cut(value, " ")
	written = strings.TrimLeft(written, " ")
	pattern := &endpointPattern{methods: anyMethod}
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
	pattern.folded = string(fold(nil, mergeSlashes(nil, decodeWithinSegments(nil, []byte(written)))))
	_, afterStar, _ := strings.Cut(path.Base(written), "*")
	pattern.byFormat = strings.Contains(afterStar, ".")
	return pattern, nil
}

// matchesEvery reports whether the pattern, exactly as it was written, matches every reading of the request.
func (p *endpointPattern) matchesEvery(request *endpoint) bool {
	return !p.byFormat && request.methods&^p.methods == 0 &&
		!slices.ContainsFunc(request.paths, func(path []byte) bool { return !p.matchesPath(path) })
}

func (p *endpointPattern) matchesPath(path []byte) bool {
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

// eachEndpoint visits the nodes whose pattern matches any reading of the request. It may visit one several times.
func (s *siblings) eachEndpoint(request *endpoint, visit func(*node)) {
	withMethod := func(n *node) {
		if n.endpoint.methods&request.methods != 0 {
			visit(n)
		}
	}
	for _, reading := range request.paths {
		request.scratch = fold(request.scratch[:0], reading)
		s.endpoints.each(request.scratch, withMethod)
		if bare, hasFormat := withoutFormat(request.scratch); hasFormat {
			s.endpoints.each(bare[0], withMethod)
			s.endpoints.each(bare[1], withMethod)
		}
		// Folding has dropped the final slash that /files/ needs in order to match /files/*.
		if bytes.HasSuffix(reading, []byte("/")) {
			request.scratch = append(request.scratch, '/')
			s.endpoints.each(request.scratch, withMethod)
		}
	}
}
