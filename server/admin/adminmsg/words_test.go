package adminmsg

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
)

func TestEnumWord(t *testing.T) {
	require.Equal(t, "in force", EnumWord(adminv1.ContractState_CONTRACT_STATE_IN_FORCE))
	require.Equal(t, "editor", EnumWord(adminv1.Role_ROLE_EDITOR))
	require.Equal(t, "99", EnumWord(adminv1.Role(99)))
}

func TestKeyState(t *testing.T) {
	key := &adminv1.Key{Until: Timestamp(100)}
	require.Equal(t, "active", KeyState(key, time.Unix(99, 0)))
	require.Equal(t, "expired", KeyState(key, time.Unix(100, 0)))
	key.Revoked = Timestamp(50)
	require.Equal(t, "revoked", KeyState(key, time.Unix(100, 0)))
}
