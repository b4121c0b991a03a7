package webhooks

import (
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// maxWebhooks, with the size of each one's outbox, bounds what webhooks keep in etcd.
	maxWebhooks = 10
	maxURLBytes = 2048
)

// Webhook is a receiver of events. It never changes once it is made.
type Webhook struct {
	ID, URL, Secret string
	// Events are the types that it takes. None means all.
	Events  []string
	Created time.Time
}

// newSecret returns a signing secret in the form of the Standard Webhooks specification.
func newSecret() string {
	key := make([]byte, 32)
	rand.Read(key)
	return "whsec_" + base64.StdEncoding.EncodeToString(key)
}

// Host is the only part of the URL that may be shown: the rest can hold a secret.
func (w Webhook) Host() string {
	parsed, err := url.Parse(w.URL)
	if err != nil {
		return ""
	}
	return parsed.Host
}

// Takes lists the types of event that the webhook gets.
func (w Webhook) Takes() []string {
	if len(w.Events) == 0 {
		return EventTypes()
	}
	return w.Events
}

func (w Webhook) takes(eventType string) bool { return slices.Contains(w.Takes(), eventType) }

// checkURL refuses what cannot be a receiver's address, without quoting it.
func checkURL(address string) error {
	if len(address) > maxURLBytes {
		return fmt.Errorf("the URL has %d bytes, and the limit is %d", len(address), maxURLBytes)
	}
	parsed, err := url.Parse(address)
	if err != nil || (parsed.Scheme != "http" && parsed.Scheme != "https") || parsed.Hostname() == "" {
		return errors.New("give a whole http or https URL, such as https://hooks.example.com/rlsd")
	}
	if _, err := strconv.ParseUint(parsed.Port(), 10, 16); err != nil && parsed.Port() != "" {
		return errors.New("give a port of at most 65535")
	}
	return nil
}

// checkEvents refuses a type of event that does not exist.
func checkEvents(eventTypes []string) error {
	for _, eventType := range eventTypes {
		if !slices.Contains(EventTypes(), eventType) {
			return fmt.Errorf("there is no event %.70q; choose from %s", eventType, strings.Join(EventTypes(), ", "))
		}
	}
	return nil
}
