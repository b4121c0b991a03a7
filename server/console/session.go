package console

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/sha256"
	"encoding/base64"
	"encoding/binary"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	cookieName    = "rlsd_session"
	sessionLength = 12 * time.Hour
	expiryBytes   = 8
	// A person may have chosen the secret, and anyone with a cookie can test guesses at it.
	keyIterations = 200_000
)

// sessions keeps the token in the cookie, so any replica can serve the next
// request and a revoked token ends its sessions. The token is sealed because a
// browser sends cookies to every port of a host.
type sessions struct{ sealer func() cipher.AEAD }

func newSessions(secret string) sessions {
	return sessions{sync.OnceValue(func() cipher.AEAD {
		key := must(pbkdf2.Key(sha256.New, secret, []byte("rlsd console session"), keyIterations, 32))
		return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(key))))
	})}
}

func (s sessions) start(w http.ResponseWriter, r *http.Request, token string, now time.Time) {
	plain := append(binary.BigEndian.AppendUint64(nil, uint64(now.Add(sessionLength).Unix())), token...)
	setCookie(w, r, base64.RawURLEncoding.EncodeToString(s.sealer().Seal(nil, nil, plain, nil)), int(sessionLength.Seconds()))
}

func (sessions) end(w http.ResponseWriter, r *http.Request) { setCookie(w, r, "", -1) }

// token is empty if the request has no live session.
func (s sessions) token(r *http.Request, now time.Time) string {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return ""
	}
	sealed, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil {
		return ""
	}
	plain, err := s.sealer().Open(nil, nil, sealed, nil)
	if err != nil || now.Unix() >= int64(binary.BigEndian.Uint64(plain)) {
		return ""
	}
	return string(plain[expiryBytes:])
}

func setCookie(w http.ResponseWriter, r *http.Request, value string, maxAge int) {
	http.SetCookie(w, &http.Cookie{
		Name: cookieName, Value: value, Path: "/", MaxAge: maxAge, HttpOnly: true,
		// Lax lets a link in a ticket open an account. No GET changes anything.
		SameSite: http.SameSiteLaxMode,
		// Origin tells what the browser sees when a load balancer ends TLS.
		Secure: r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https://"),
	})
}

// must is for calls that fail only on arguments that are fixed in the source.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
