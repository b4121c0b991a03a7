package fileformat

import (
	"bytes"
	"cmp"
	"fmt"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// decodeText reads data in the named encoding, unless a byte-order mark says
// otherwise. It never guesses: a wrong guess would rename accounts.
func decodeText(data []byte, encodingName string) (string, error) {
	var fallback transform.Transformer = transform.Nop
	if encodingName != "" {
		encoding, err := htmlindex.Get(encodingName)
		if err != nil {
			return "", fmt.Errorf("unknown encoding %q; use a name such as windows-1252, gbk or utf-16le", encodingName)
		}
		fallback = encoding.NewDecoder()
	}
	text, _, err := transform.Bytes(unicode.BOMOverride(fallback), data)
	if err != nil {
		return "", err
	}
	for offset := 0; offset < len(text); {
		r, size := utf8.DecodeRune(text[offset:])
		// A named encoding's decoder marks bad bytes with a well-formed U+FFFD.
		if r == 0 || (r == utf8.RuneError && (size == 1 || encodingName != "")) {
			return "", stopAt(Position{Line: 1 + bytes.Count(text[:offset], []byte("\n"))}, EncodingOption.errorf(
				`the file is not %s text; in Excel, save it as .xlsx or "CSV UTF-8", or name its encoding`, cmp.Or(encodingName, "UTF-8")))
		}
		offset += size
	}
	return string(text), nil
}
