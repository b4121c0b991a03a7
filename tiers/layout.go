package tiers

// The etcd keys. Everything under mirroredPrefix is held in memory.
const (
	mirroredPrefix = "/rlsd/tiers/"
	accountPrefix  = mirroredPrefix + "accounts/"
	planPrefix     = mirroredPrefix + "plans/"
	tokenPrefix    = mirroredPrefix + "tokens/"
	revokedPrefix  = mirroredPrefix + "revoked-tokens/"
	settingsKey    = mirroredPrefix + "settings"

	auditLogPrefix   = "/rlsd/audit/log/"
	auditIndexPrefix = "/rlsd/audit/accounts/"
)

// auditIndexOf ends in a byte that no id holds, so it covers one account alone.
func auditIndexOf(account string) string {
	return auditIndexPrefix + account + "\x00"
}
