package console

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/pbkdf2"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"net/http"
	"strings"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	adminv1 "example.com/rlsd/gen/rlsd/admin/v1"
	"example.com/rlsd/tiers"
)

const (
	cookieName = "rlsd_session"
	// A person may have chosen the secret, and anyone with a cookie can test guesses at it.
	keyIterations = 200_000
)

// session is one sign-in.
type session struct {
	ID, Token string
	Started   int64
}

func (s session) message() *adminv1.Session {
	return &adminv1.Session{Id: s.ID, Started: &timestamppb.Timestamp{Seconds: s.Started}}
}

// cookies keeps the whole session in the browser, so any replica can serve the
// next request and a revoked token ends its sessions. The session is sealed
// because a browser sends cookies to every port of a host.
type cookies struct{ sealer func() cipher.AEAD }

func newCookies(secret string) cookies {
	return cookies{sync.OnceValue(func() cipher.AEAD {
		key := must(pbkdf2.Key(sha256.New, secret, []byte("rlsd console session"), keyIterations, 32))
		return must(cipher.NewGCMWithRandomNonce(must(aes.NewCipher(key))))
	})}
}

func (c cookies) start(w http.ResponseWriter, r *http.Request, token string, now time.Time) {
	plain := must(json.Marshal(session{ID: rand.Text(), Token: token, Started: now.Unix()}))
	setCookie(w, r, base64.RawURLEncoding.EncodeToString(c.sealer().Seal(nil, nil, plain, nil)), int(tiers.SessionLength.Seconds()))
}

func (cookies) clear(w http.ResponseWriter, r *http.Request) { setCookie(w, r, "", -1) }

// read gives a session with no token if the request has none, or one that has run out.
func (c cookies) read(r *http.Request, now time.Time) (s session) {
	cookie, err := r.Cookie(cookieName)
	if err != nil {
		return session{}
	}
	sealed, err := base64.RawURLEncoding.DecodeString(cookie.Value)
	if err != nil {
		return session{}
	}
	plain, err := c.sealer().Open(nil, nil, sealed, nil)
	if err != nil || json.Unmarshal(plain, &s) != nil || now.Sub(time.Unix(s.Started, 0)) >= tiers.SessionLength {
		return session{}
	}
	return s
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
