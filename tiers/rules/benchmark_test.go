package rules

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// shapes are the kinds of value that a large set of rules has, each with a value that matches it.
var shapes = []struct{ name, written, sent string }{
	{"exact", "/tenants/%d/orders", "/tenants/%d/orders"},
	{"prefix", "/tenants/%d/*", "/tenants/%d/orders"},
	{"suffix", "*.tenant-%d.example.com", "api.tenant-%d.example.com"},
	{"middle", "/v*/tenants/%d/*", "/v2/tenants/%d/orders"},
}

func manyRules(written string, count int) string {
	var text strings.Builder
	text.WriteString("domain: d\ndescriptors:\n")
	for i := range count {
		fmt.Fprintf(&text, "  - key: path\n    value: \""+written+"\"\n    rate_limit:\n      unit: minute\n      requests_per_unit: 100\n", i)
	}
	return text.String()
}

func manyOneLineRules(count int) string {
	var text strings.Builder
	text.WriteString("domain: d\ndescriptors:\n")
	for i := range count {
		fmt.Fprintf(&text, "  - { key: tenant, value: t%d, rate_limit: { name: t%[1]d, unit: minute, requests_per_unit: 100 } }\n", i)
	}
	return text.String()
}

// BenchmarkMatch sends descriptors for 100 rules picked at random, and then for
// all of them evenly, which mostly measures the processor's cache.
func BenchmarkMatch(b *testing.B) {
	for _, shape := range shapes {
		for _, size := range []struct{ rules, busy int }{{10, 100}, {100_000, 100}, {100_000, 100_000}} {
			b.Run(fmt.Sprintf("%s/rules=%d/descriptors=%d", shape.name, size.rules, size.busy), func(b *testing.B) {
				registry, name := NewRegistry(), []byte("d")
				registry.Replace(Files, []*Domain{load(b, manyRules(shape.written, size.rules))})
				random := rand.New(rand.NewPCG(1, 0))
				sent := make([][]Entry, size.busy)
				for i := range sent {
					sent[i] = descriptor(fmt.Sprintf("path="+shape.sent, random.IntN(size.rules)))
				}
				var matcher Matcher
				var matches []Match
				for i := 0; b.Loop(); i++ {
					matcher.Reset(ipv6Prefix, nil)
					matches = matcher.Append(matches[:0], registry.Domain(name), sent[i%len(sent)])
					if len(matches) == 0 {
						b.Fatal("no match")
					}
				}
			})
		}
	}
}

func BenchmarkLoadMost(b *testing.B) {
	text := manyOneLineRules(maxDescriptors)
	for b.Loop() {
		load(b, text)
	}
}

func BenchmarkYAML50000(b *testing.B) {
	domain := load(b, manyOneLineRules(50_000))
	b.ReportAllocs()
	for b.Loop() {
		asYAML(b, domain)
	}
}

func BenchmarkLoad100000(b *testing.B) {
	for _, shape := range shapes[:2] {
		b.Run(shape.name, func(b *testing.B) {
			text := manyRules(shape.written, 100_000)
			b.ReportAllocs()
			for b.Loop() {
				load(b, text)
			}
		})
	}
}
