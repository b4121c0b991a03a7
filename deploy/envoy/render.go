package envoy

import (
	"bytes"
	"embed"
	"net/http"
	"strconv"
	"strings"
	"text/template"
	"time"

	"google.golang.org/grpc/codes"

	"example.com/rlsd/server/answer"
)

//go:embed templates
var templates embed.FS

// Render returns Envoy's bootstrap file, as YAML.
func (c Config) Render() ([]byte, error) {
	v, err := c.view()
	if err != nil {
		return nil, err
	}
	bootstrap := template.New("bootstrap.tmpl")
	// nest is like the action "template", with each line indented further.
	nest := func(spaces int, name string, data any) (string, error) {
		var text strings.Builder
		err := bootstrap.ExecuteTemplate(&text, name, data)
		return strings.ReplaceAll(text.String(), "\n", "\n"+strings.Repeat(" ", spaces)), err
	}
	functions := template.FuncMap{
		"quote":   strconv.Quote, // Go's quoted strings are also YAML's.
		"literal": literal, "fromRlsd": fromRlsd, "quotaHeaders": quotaHeaders, "isIP": isIP, "seconds": seconds,
		"nest": nest, "forgedHeaders": answer.ForgedHeaders, "overrideHeaders": answer.OverrideHeaders,
		"contains": strings.Contains, "hasSuffix": strings.HasSuffix, "join": strings.Join,
	}
	var out bytes.Buffer
	err = template.Must(bootstrap.Funcs(functions).ParseFS(templates, "templates/*")).Execute(&out, v)
	return out.Bytes(), err
}

// literal quotes text for a field in which Envoy expands %COMMANDS%.
func literal(text string) string { return strconv.Quote(strings.ReplaceAll(text, "%", "%%")) }

// seconds writes a duration in the only form that Envoy reads.
func seconds(d time.Duration) string { return strconv.FormatFloat(d.Seconds(), 'f', -1, 64) + "s" }

// fromRlsd is the command that reads a field of the metadata in rlsd's answer.
func fromRlsd(field string) string {
	return `"%DYNAMIC_METADATA(envoy.filters.http.ratelimit:` + field + `)%"`
}

// quotaHeaders lists every header that `rlsd serve --headers` can choose.
func quotaHeaders() []string {
	names := []string{"ratelimit", "ratelimit-policy"}
	for _, window := range []string{"", "second-", "minute-", "hour-", "day-", "month-"} {
		for _, figure := range []string{"limit", "remaining", "reset"} {
			names = append(names, "x-ratelimit-"+window+figure)
		}
	}
	return names
}

// view is a checked Config, with its addresses taken apart for the templates.
type view struct {
	Config
	ListenSocket, AdminSocket                     *socket
	UpstreamCluster, RlsdCluster, RlsdHTTPCluster cluster
}

func (v view) IsKeys() bool    { return v.Variant == Keys }
func (v view) IsJWT() bool     { return v.Variant == JWT }
func (v view) IsMinimal() bool { return v.Variant == Minimal }

// OneCall reports whether the rate-limit call also checks the key. It cannot
// where that call fails open, since a stranger would then get in.
func (v view) OneCall() bool { return v.IsKeys() && !v.FailOpen }

// IdleTimeout is how long an answer that has begun may pause. It is Envoy's usual
// five minutes, unless the API may take longer than that to begin.
func (v view) IdleTimeout() time.Duration {
	if v.UpstreamTimeout == 0 {
		return 0
	}
	return max(5*time.Minute, v.UpstreamTimeout)
}

// DocLink is the link of an error. A URL with an anchor of its own serves all errors.
func (v view) DocLink(anchor string) string {
	if strings.Contains(v.DocURL, "#") {
		return v.DocURL
	}
	return v.DocURL + "#" + anchor
}

// Checks names the filters that a public route turns off.
func (v view) Checks() []string {
	var names []string
	switch {
	case v.IsJWT():
		names = append(names, "envoy.filters.http.jwt_authn", "rlsd.claim")
	case !v.OneCall():
		names = append(names, "envoy.filters.http.ext_authz")
	}
	return append(names, "rlsd.hangup", "envoy.filters.http.ratelimit", "rlsd.guard")
}

// refusal is an error of the rate-limit call that is not a 429.
type refusal struct {
	Code       string
	Status     int
	GRPCStatus codes.Code
}

// Refusals lists those that the response filter has to recognize.
func (v view) Refusals() []refusal {
	refusals := []refusal{{"ACCOUNT_SUSPENDED", http.StatusForbidden, codes.PermissionDenied}}
	if v.IsKeys() {
		refusals = append(refusals, refusal{"UNAUTHORIZED", http.StatusUnauthorized, codes.Unauthenticated})
	}
	return refusals
}
