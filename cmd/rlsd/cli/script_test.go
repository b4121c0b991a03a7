package cli

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"example.com/rlsd/cmd/rlsd/cli/kit"
	"example.com/rlsd/test/harness"
)

// TestScripts runs the stories in testdata/script with the real program.
func TestScripts(t *testing.T) {
	binary := harness.RlsdBinary(t)
	type testKey struct{}
	testscript.Run(t, testscript.Params{
		Dir: "testdata/script",
		Setup: func(env *testscript.Env) error {
			env.Values[testKey{}] = env.T()
			env.Setenv("PATH", filepath.Dir(binary)+string(os.PathListSeparator)+env.Getenv("PATH"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": func(script *testscript.TestScript, _ bool, _ []string) {
				serveForScript(script.Value(testKey{}).(testing.TB), script)
			},
			"capture": captureFromStdout,
			"metrics": printMetrics,
			"rows":    writeRows,
		},
	})
}

// serveForScript starts an empty server, which makes its own token, and points
// the script's commands at it.
func serveForScript(t testing.TB, script *testscript.TestScript) {
	server := harness.StartRlsd(t, harness.RlsdOptions{Env: []string{"RLSD_ADMIN_TOKEN="}})
	script.Setenv("RLSD_LISTEN", server.Address)
	script.Setenv("RLSD_SERVER", server.AdminAddress)
	script.Setenv("RLSD_DATA_DIR", server.DataDir)
}

// captureFromStdout is `capture VARIABLE PATTERN`; it keeps the pattern's group.
func captureFromStdout(script *testscript.TestScript, _ bool, args []string) {
	match := regexp.MustCompile("(?m)" + args[1]).FindStringSubmatch(script.ReadFile("stdout"))
	if match == nil {
		script.Fatalf("no match for %q in stdout", args[1])
		return
	}
	script.Setenv(args[0], match[1])
}

func printMetrics(script *testscript.TestScript, _ bool, _ []string) {
	response, err := http.Get("http://" + script.Getenv("RLSD_SERVER") + "/metrics")
	script.Check(err)
	defer response.Body.Close()
	_, err = io.Copy(script.Stdout(), response.Body)
	script.Check(err)
}

// writeRows is `rows FILE`; it writes a CSV file of more accounts than fit a page.
func writeRows(script *testscript.TestScript, _ bool, args []string) {
	var text strings.Builder
	text.WriteString("account,plan\n")
	for i := range kit.MaxPageSize + 200 {
		fmt.Fprintf(&text, "bulk-%04d,growth\n", i)
	}
	script.Check(os.WriteFile(script.MkAbs(args[0]), []byte(text.String()), 0o600))
}
