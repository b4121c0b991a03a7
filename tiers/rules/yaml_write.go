package rules

import (
	"bytes"
	"errors"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The YAML library keeps some 5 KB for each rule until a document ends, and spends most of its
// time on growing that memory. So a file is encoded in parts of about this many descriptors.
const descriptorsPerPart = 8

// YAML writes the config as a file that ParseYAML reads back.
func (c *Config) YAML() ([]byte, error) {
	head := *c
	head.Descriptors = nil
	text, err := encodeYAML(&head)
	w := yamlWriter{text, err}
	w.list(c.Descriptors, 0)
	return w.text, w.err
}

type yamlWriter struct {
	text []byte
	err  error
}

// list writes the setting "descriptors" of a node that is depth levels down.
func (w *yamlWriter) list(descriptors []Descriptor, depth int) {
	if len(descriptors) > 0 {
		w.text = append(w.text, strings.Repeat("    ", depth)+"descriptors:\n"...)
	}
	for len(descriptors) > 0 {
		fitting := countFitting(descriptors)
		if fitting > 0 {
			w.items(descriptors[:fitting], depth)
		} else {
			parent := descriptors[0]
			parent.Descriptors = nil
			w.items([]Descriptor{parent}, depth)
			w.list(descriptors[0].Descriptors, depth+1)
		}
		descriptors = descriptors[max(fitting, 1):]
	}
}

// countFitting counts the first descriptors that fit in one part, together with all that is below them.
func countFitting(descriptors []Descriptor) (fitting int) {
	for size := 0; fitting < len(descriptors); fitting++ {
		size += treeSize(&descriptors[fitting])
		if size > descriptorsPerPart {
			break
		}
	}
	return fitting
}

func treeSize(d *Descriptor) int {
	size := 1
	for i := range d.Descriptors {
		size += treeSize(&d.Descriptors[i])
	}
	return size
}

// items leaves the indenting to the library: it encodes the descriptors
// inside as many lists as there are above them, and drops those lists' lines.
func (w *yamlWriter) items(descriptors []Descriptor, depth int) {
	type wrapper struct{ Descriptors any }
	wrapped := wrapper{descriptors}
	for range depth {
		wrapped = wrapper{[]wrapper{wrapped}}
	}
	text, err := encodeYAML(wrapped)
	for range depth + 1 {
		_, text, _ = bytes.Cut(text, []byte("\n"))
	}
	w.text, w.err = append(w.text, text...), errors.Join(w.err, err)
}

func encodeYAML(value any) ([]byte, error) {
	var text bytes.Buffer
	encoder := yaml.NewEncoder(&text)
	encoder.SetIndent(2)
	err := errors.Join(encoder.Encode(value), encoder.Close())
	return text.Bytes(), err
}
