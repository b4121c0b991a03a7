// Package endpoint says which methods and paths a request may reach, however its
// client spells it, and whether a pattern such as "POST /reports*" names them.
package endpoint

import "bytes"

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

// Append appends the text that a Request reads. The first method is the request's
// own, and any others come from headers that override it. The target is the path with its query.
func Append(dst []byte, methods [][]byte, target []byte) []byte {
	for i, method := range methods {
		if i > 0 {
			dst = append(dst, ',')
		}
		// A method override comes from the client. If it could hold a space, the text after the space would be
		// taken for the path.
		for _, b := range method {
			if b != ' ' {
				dst = append(dst, b)
			}
		}
	}
	return append(append(dst, ' '), target...)
}

// Request is every method and path that a framework might take one request for.
type Request struct {
	methods methodSet
	readings
	// scratch holds one text at a time, while it is decoded or folded.
	scratch []byte
}

// Read takes a value such as "POST /reports?format=csv". It reports false if the path has too many readings.
func (r *Request) Read(value []byte) bool {
	methods, target, _ := bytes.Cut(value, []byte(" "))
	path, query, _ := bytes.Cut(target, []byte("?"))
	r.methods = methodsIn(methods) | r.overridesIn(query)
	if r.methods&methodHead != 0 {
		// Frameworks answer HEAD with the handler of GET, which does all its work.
		r.methods |= methodGet
	}
	return r.read(withoutOrigin(path))
}

// overridesIn returns the methods that the query's _method parameters name.
func (r *Request) overridesIn(query []byte) (methods methodSet) {
	for parameter := range bytes.FieldsFuncSeq(query, func(c rune) bool { return c == '&' || c == ';' }) {
		r.scratch = decodeAll(r.scratch[:0], parameter)
		name, value, _ := bytes.Cut(r.scratch, []byte("="))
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

// Names is how many names the request has: one for each handler that it may reach. Most requests have one.
func (r *Request) Names() int { return len(r.tidy) }

// AppendName appends one of the request's names, which is the same for all spellings and has no query.
func (r *Request) AppendName(dst, value []byte, which int) []byte {
	method := before(value, ", ")
	switch methodNamed(method) {
	case methodHead:
		method = []byte("GET")
	case otherMethod:
		method = []byte("*")
	}
	// A path with too many readings may have no tidy one.
	path := r.paths[0]
	if which < len(r.tidy) {
		path = r.tidy[which]
	}
	r.scratch = fold(r.scratch[:0], path)
	name := r.scratch
	if bare, hasFormat := withoutFormat(name); hasFormat {
		name = bare[1]
	}
	dst = append(append(dst, bytes.ToUpper(method)...), " /"...)
	return append(dst, bytes.TrimLeft(name, "/")...)
}

// EachForm visits every text to look for among the patterns' Folded paths. The texts are valid only during the visit.
func (r *Request) EachForm(visit func(folded []byte)) {
	for _, reading := range r.paths {
		r.scratch = fold(r.scratch[:0], reading)
		visit(r.scratch)
		if bare, hasFormat := withoutFormat(r.scratch); hasFormat {
			visit(bare[0])
			visit(bare[1])
		}
		// Folding has dropped the final slash that /files/ needs in order to match /files/*.
		if bytes.HasSuffix(reading, []byte("/")) {
			r.scratch = append(r.scratch, '/')
			visit(r.scratch)
		}
	}
}
