package adminmsg

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

// EnumWord turns CONTRACT_STATE_IN_FORCE into "in force".
func EnumWord(value protoreflect.Enum) string {
	// Every enum's first value is its prefix and UNSPECIFIED.
	prefix := strings.TrimSuffix(string(value.Descriptor().Values().Get(0).Name()), "UNSPECIFIED")
	return strings.ReplaceAll(strings.ToLower(strings.TrimPrefix(fmt.Sprint(value), prefix)), "_", " ")
}

// KeyState is "active", "revoked" or "expired".
func KeyState(key *adminv1.Key, now time.Time) string {
	switch {
	case key.GetRevoked() != nil:
		return "revoked"
	case key.GetUntil() != nil && !key.GetUntil().AsTime().After(now):
		return "expired"
	default:
		return "active"
	}
}
