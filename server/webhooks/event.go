package webhooks

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode"
)

// The types of event.
const (
	UsageThreshold = "usage.threshold"
	ContractEnding = "contract.ending"
	TrialEnding    = "trial.ending"
)

// EventTypes lists what a webhook can subscribe to.
func EventTypes() []string { return []string{UsageThreshold, ContractEnding, TrialEnding} }

// Event is one thing that happened. Its exported fields are the body that receivers get.
type Event struct {
	Type      string    `json:"type"`
	Timestamp time.Time `json:"timestamp"`
	Data      any       `json:"data"`
	Text      string    `json:"text"`

	// id is the same on every replica that notices the event.
	id string
	// obsolete is the second from which no replica can notice the event again.
	obsolete int64
	// onlyAt, if it is not 0, keeps the event to the webhooks that chose this percentage.
	onlyAt int32
}

// eventID derives an id from the facts that make an event distinct.
func eventID(facts ...any) string {
	encoded, _ := json.Marshal(facts) // The facts are strings and numbers, which always encode.
	return fmt.Sprintf("msg_%.16x", sha256.Sum256(encoded))
}

func (e Event) body(textOnly bool) ([]byte, error) {
	if textOnly {
		return json.Marshal(map[string]string{"text": e.Text})
	}
	e.Timestamp = e.Timestamp.UTC().Truncate(time.Second)
	return json.Marshal(e)
}

// literal quotes a name so that a chat service shows it as it is. Inside
// backticks nothing is a link, a mention or emphasis, except for Slack's <...>
// markup, which the entities disarm.
func literal(name string) string {
	name = strings.Map(func(r rune) rune {
		if r == '`' || !unicode.IsGraphic(r) {
			return unicode.ReplacementChar
		}
		return r
	}, name)
	return "`" + strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;").Replace(name) + "`"
}
