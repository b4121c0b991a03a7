package endpoint

import (
	"bytes"
	"encoding/hex"
	"slices"
	"unicode"
	"unicode/utf8"
)

// Ordinary paths have one reading, and a path with a URL inside it has a handful.
// These bounds keep a path that was built to have thousands from costing more than that.
const (
	maxReadings     = 64
	maxReadingBytes = 256 << 10
)

// readings holds the paths that a web framework might take one request's path for.
//
// Frameworks tidy a path before they route it, each with its own steps in its own
// order, and a proxy on the way may add more. rlsd cannot know which steps apply.
// It therefore takes every step on every reading, until no step gives a new one.
type readings struct {
	// paths starts with the path as it was sent.
	paths [][]byte
	// tidy has those of the paths that no step changes. A handler is written for such a path.
	tidy [][]byte
	// text is the memory of the paths.
	text []byte
}

// tidyingSteps each append to dst what one habit of frameworks makes of a path.
func tidyingSteps() [11]func(dst, path []byte) []byte {
	return [...]func(dst, path []byte) []byte{
		decodeAll, decodeWithinSegments, dropParameters, cutAtSemicolon, cutAtTerminator,
		turnBackslashes, mergeSlashes, resolveDots, trimSegments, dropScriptName, dropHost,
	}
}

// read finds the readings of a path that has no query. It reports false if there are too many.
func (r *readings) read(path []byte) bool {
	r.text = decodeUnavoidable(r.text[:0], path)
	r.paths = append(r.paths[:0], r.text)
	r.tidy = r.tidy[:0]
	if isTidy(r.text) {
		r.tidy = append(r.tidy, r.text)
		return true
	}
	for i := 0; i < len(r.paths); i++ {
		unchanged := true
		for _, step := range tidyingSteps() {
			start := len(r.text)
			r.text = step(r.text, r.paths[i])
			reading := r.text[start:]
			unchanged = unchanged && bytes.Equal(reading, r.paths[i])
			if slices.ContainsFunc(r.paths, func(known []byte) bool { return bytes.Equal(known, reading) }) {
				r.text = r.text[:start]
				continue
			}
			if len(r.paths) == maxReadings || len(r.text) > maxReadingBytes {
				return false
			}
			r.paths = append(r.paths, reading)
		}
		if unchanged {
			r.tidy = append(r.tidy, r.paths[i])
		}
	}
	return true
}

// isTidy reports, in one pass, that no step would change a path. It may say false of a path that none changes.
func isTidy(path []byte) bool {
	for i, b := range path {
		switch b {
		case '%', ';', '#', '?', '\\':
			return false
		case '/', '.':
			if i > 0 && path[i-1] == '/' {
				return false
			}
		default:
			if b <= ' ' || b >= unicode.MaxASCII {
				return false
			}
		}
	}
	return bytes.HasPrefix(path, []byte("/")) && !bytes.Contains(path, []byte(scriptSuffix))
}

// decodeIf appends path with those of its percent escapes decoded whose byte is wanted.
func decodeIf(dst, path []byte, wanted func(byte) bool) []byte {
	for {
		at := bytes.IndexByte(path, '%')
		if at < 0 || at+3 > len(path) {
			return append(dst, path...)
		}
		var decoded [1]byte
		if _, err := hex.Decode(decoded[:], path[at+1:at+3]); err == nil && wanted(decoded[0]) {
			dst, path = append(append(dst, path[:at]...), decoded[0]), path[at+3:]
		} else {
			dst, path = append(dst, path[:at+1]...), path[at+1:]
		}
	}
}

// decodeUnavoidable decodes what a client has to escape, so that a rule can say /café.
func decodeUnavoidable(dst, path []byte) []byte {
	return decodeIf(dst, path, func(b byte) bool { return b == ' ' || b >= utf8.RuneSelf })
}

func decodeAll(dst, path []byte) []byte {
	return decodeIf(dst, path, func(byte) bool { return true })
}

// decodeWithinSegments is the habit of routers that split a path before they decode it.
func decodeWithinSegments(dst, path []byte) []byte {
	return decodeIf(dst, path, func(b byte) bool { return b != '/' && b != '\\' && b != '%' })
}

// editSegments appends path with each text between two slashes replaced by what edit makes of it.
func editSegments(dst, path []byte, edit func(segment []byte) []byte) []byte {
	for {
		segment, rest, more := bytes.Cut(path, []byte("/"))
		dst = append(dst, edit(segment)...)
		if !more {
			return dst
		}
		dst, path = append(dst, '/'), rest
	}
}

// dropParameters reads /a;v=1/b as /a/b, as Java's servlet containers do.
func dropParameters(dst, path []byte) []byte {
	return editSegments(dst, path, func(segment []byte) []byte { return before(segment, ";") })
}

// cutAtSemicolon is the habit of routers that take a semicolon for the start of the query.
func cutAtSemicolon(dst, path []byte) []byte { return append(dst, before(path, ";")...) }

// cutAtTerminator drops a fragment, and what follows a question mark or a NUL that decoding has uncovered.
func cutAtTerminator(dst, path []byte) []byte { return append(dst, before(path, "#?\x00")...) }

// before returns the text up to the first of any of the marks, or all of it.
func before(text []byte, marks string) []byte {
	if at := bytes.IndexAny(text, marks); at >= 0 {
		return text[:at]
	}
	return text
}

func turnBackslashes(dst, path []byte) []byte {
	for _, b := range path {
		if b == '\\' {
			b = '/'
		}
		dst = append(dst, b)
	}
	return dst
}

// mergeSlashes also gives a slash to a path that does not start with one.
func mergeSlashes(dst, path []byte) []byte {
	dst = append(dst, '/')
	for _, b := range path {
		if b != '/' || dst[len(dst)-1] != '/' {
			dst = append(dst, b)
		}
	}
	return dst
}

// resolveDots follows RFC 3986, section 5.2.4. Unlike path.Clean it leaves empty
// segments, which matters because /a//../b is then /a/b and not /b.
func resolveDots(dst, path []byte) []byte {
	root := len(dst)
	rest, more := bytes.TrimPrefix(path, []byte("/")), true
	for more {
		var segment []byte
		segment, rest, more = bytes.Cut(rest, []byte("/"))
		if string(segment) == ".." {
			dst = dst[:root+max(bytes.LastIndexByte(dst[root:], '/'), 0)]
		}
		if string(segment) != "." && string(segment) != ".." {
			dst = append(append(dst, '/'), segment...)
		} else if !more {
			dst = append(dst, '/')
		}
	}
	return dst
}

// trimSegments drops blanks and control characters from both ends of each segment.
func trimSegments(dst, path []byte) []byte {
	return editSegments(dst, path, func(segment []byte) []byte {
		return bytes.TrimFunc(segment, func(r rune) bool { return unicode.In(r, unicode.Cc, unicode.Cf, unicode.White_Space) })
	})
}

// dropHost reads //host/login as /login. So does a server that parses its path as a URL, as Node's manual shows.
func dropHost(dst, path []byte) []byte {
	if !bytes.HasPrefix(path, []byte("//")) {
		return append(dst, path...)
	}
	_, rest, _ := bytes.Cut(bytes.TrimLeft(path, "/"), []byte("/"))
	return append(append(dst, '/'), rest...)
}

const scriptSuffix = ".php/"

// dropScriptName reads /index.php/login as /login, as PHP's frameworks do.
func dropScriptName(dst, path []byte) []byte {
	end := bytes.Index(path, []byte(scriptSuffix))
	if end < 0 {
		return append(dst, path...)
	}
	directory := path[:max(bytes.LastIndexByte(path[:end], '/'), 0)]
	return append(append(dst, directory...), path[end+len(scriptSuffix)-1:]...)
}

// fold appends a path without the two things that many routers ignore: the case of its letters, and final slashes.
func fold(dst, path []byte) []byte {
	path = bytes.TrimRight(path, "/")
	for len(path) > 0 {
		r, size := utf8.DecodeRune(path)
		dst, path = utf8.AppendRune(dst, unicode.ToLower(unicode.ToUpper(r))), path[size:]
	}
	return dst
}

// withoutFormat returns the path without its last suffix, such as .json, and without
// all its suffixes. Rails and Spring, among others, route those to the same handler.
func withoutFormat(path []byte) (paths [2][]byte, hasFormat bool) {
	name := bytes.LastIndexByte(path, '/') + 1
	first := bytes.IndexByte(path[name:], '.')
	if first < 0 {
		return paths, false
	}
	// Rails also takes /reports/.json for /reports.
	paths[0] = bytes.TrimRight(path[:bytes.LastIndexByte(path, '.')], "/")
	paths[1] = bytes.TrimRight(path[:name+first], "/")
	return paths, true
}
