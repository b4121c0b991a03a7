package tracing_test

import (
	"log/slog"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"example.com/rlsd/internal/tracing"
)

func TestVariablesDecideWhetherAnythingIsInstalled(t *testing.T) {
	const endpoint = "EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318"
	for variables, want := range map[string]string{
		"":                                 "off",
		"SERVICE_NAME=limits":              "off",
		endpoint + " SDK_DISABLED=true":    "off",
		endpoint + " TRACES_EXPORTER=none": "off",
		endpoint:                           "on",
		"TRACES_EXPORTER=otlp":             "on",
		"EXPORTER_OTLP_TRACES_ENDPOINT=http://127.0.0.1:4317 EXPORTER_OTLP_TRACES_PROTOCOL=grpc": "on",
		"TRACES_EXPORTER=OTLP EXPORTER_OTLP_PROTOCOL=GRPC":                                       "on",
		"TRACES_EXPORTER=console,otlp":                                                           "on",
		"TRACES_EXPORTER=zipkin":                                                                 "off",
		endpoint + " TRACES_EXPORTER=NONE":                                                       "off",
		endpoint + " SDK_DISABLED=TRUE":                                                          "off",
		endpoint + " SDK_DISABLED=maybe TRACES_EXPORTER=zipkin EXPORTER_OTLP_PROTOCOL=smtp":      "on",
		endpoint + " RESOURCE_ATTRIBUTES=no-value TRACES_SAMPLER=dice":                           "on",
	} {
		t.Run(variables, func(t *testing.T) {
			for name := range strings.FieldsSeq("SDK_DISABLED TRACES_EXPORTER EXPORTER_OTLP_ENDPOINT EXPORTER_OTLP_TRACES_ENDPOINT EXPORTER_OTLP_PROTOCOL EXPORTER_OTLP_TRACES_PROTOCOL " + variables) {
				name, value, _ := strings.Cut(name, "=")
				t.Setenv("OTEL_"+name, value)
			}
			tracer, err := tracing.Start(t.Context(), "v1", slog.New(slog.DiscardHandler))
			require.NoError(t, err)
			tracer.Flush()
			require.Equal(t, want == "on", len(tracer.GRPC()) > 0)
		})
	}
}
