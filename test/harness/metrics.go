package harness

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"
	"github.com/stretchr/testify/require"
)

// scrape sums the series of a metric that have all the labels, each "name=value".
// A histogram gives its count, and a metric with no such series 0.
func scrape(t testing.TB, client *http.Client, url, name string, labels []string) (sum float64) {
	t.Helper()
	response, err := get(client, url)
	require.NoError(t, err)
	require.Equal(t, http.StatusOK, response.Status, response.Body)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(strings.NewReader(response.Body))
	require.NoError(t, err)
	for _, series := range families[name].GetMetric() {
		var has []string
		for _, label := range series.GetLabel() {
			has = append(has, label.GetName()+"="+label.GetValue())
		}
		if !slices.ContainsFunc(labels, func(label string) bool { return !slices.Contains(has, label) }) {
			sum += series.GetCounter().GetValue() + series.GetGauge().GetValue() + float64(series.GetHistogram().GetSampleCount())
		}
	}
	return sum
}
