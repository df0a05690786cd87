package web

import (
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"net/http"
	"net/url"
	"strings"
)

const tokenHelp = `These pages need a token. Open the link that start-all.sh or millrace history printed;
scripts/status.sh prints it again. Programs can send the header "Authorization: Bearer TOKEN".`

// requireToken takes the token from the URL, a header or the cookie that a URL's token leaves.
func (s *Site) requireToken(next http.Handler) http.Handler {
	// Cookies are shared by a host's ports, so each token has a name of its own.
	cookieName := fmt.Sprintf("millrace-%.4x", sha256.Sum256([]byte(s.Token)))
	valid := func(token string) bool {
		return token != "" && subtle.ConstantTimeCompare([]byte(token), []byte(s.Token)) == 1
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		cookie, noCookie := r.Cookie(cookieName)
		switch {
		case valid(r.URL.Query().Get("token")):
			http.SetCookie(w, &http.Cookie{Name: cookieName, Value: s.Token, Path: "/", HttpOnly: true, SameSite: http.SameSiteLaxMode})
		case valid(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")):
		case noCookie != nil || !valid(cookie.Value):
			w.Header().Set("WWW-Authenticate", "Bearer")
			http.Error(w, tokenHelp, http.StatusUnauthorized)
			return
		case strings.HasPrefix(r.URL.Path, "/api/") && strings.HasSuffix(r.Header.Get("Sec-Fetch-Site"), "-site"):
			// Another site may link to pages only.
			http.Error(w, "This request came from another site.", http.StatusForbidden)
			return
		case strings.HasSuffix(r.URL.Path, "/profile") && !fromOwnPage(r):
			// This is the one GET that acts.
			http.Error(w, "Start a profile with the button on the job's page, or add token=TOKEN to this URL.", http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// fromOwnPage needs the Referer, as browsers send Sec-Fetch-Site only over HTTPS and to localhost.
func fromOwnPage(r *http.Request) bool {
	page, err := url.Parse(r.Referer())
	return r.Header.Get("Sec-Fetch-Site") == "same-origin" || err == nil && page.Host == r.Host
}

func withSafeHeaders(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'self'; frame-ancestors 'none'; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}
