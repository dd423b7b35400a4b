package wire

import (
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tau/tau/llm"
)

// echo is an API whose request is the text of each message, and whose answer is the whole response.
type echo struct{}

func (echo) Encode(b *Body, req llm.Request) error {
	b.Messages(&Layout{Encode: func(m llm.Message) []byte { return []byte(m.Text()) }}, req.Messages)
	return nil
}

func (echo) Authorize(*http.Request, *Body) error { return nil }

func (echo) Decode(r io.Reader, a *Answer) error {
	text, err := io.ReadAll(r)
	a.Start(Text).Add(string(text))
	a.Stop = llm.StopDone
	return err
}

func TestALongBodyArrivesOverEachProtocol(t *testing.T) {
	var req llm.Request
	var texts []string
	for i := range 3000 { // more pieces than one system call takes
		texts = append(texts, strings.Repeat(fmt.Sprint(i), 200))
		req.Messages = append(req.Messages, llm.User(texts[i]))
	}
	for _, c := range []struct {
		proto string
		tls   bool
	}{{"HTTP/1.1", false}, {"HTTP/1.1", true}, {"HTTP/2.0", true}} {
		s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			fmt.Fprint(w, r.Proto, " ", err, " ", string(body) == strings.Join(texts, ","))
		}))
		s.EnableHTTP2, s.Config.ErrorLog = c.proto == "HTTP/2.0", log.New(io.Discard, "", 0)
		transport := defaultClient().Transport.(*http.Transport).Clone()
		if c.tls {
			s.StartTLS()
			if _, err := (&Client{API: echo{}, URL: s.URL}).Generate(t.Context(), req); !errors.Is(err, llm.ErrInvalid) {
				t.Errorf("with an unknown certificate: %v", err)
			}
			transport.TLSClientConfig = s.Client().Transport.(*http.Transport).TLSClientConfig
		} else {
			s.Start()
		}
		m, err := (&Client{API: echo{}, URL: s.URL, HTTP: &http.Client{Transport: transport}}).Generate(t.Context(), req)
		if err != nil || m.Text() != c.proto+" <nil> true" {
			t.Errorf("%+v: %q, %v", c, m.Text(), err)
		}
		s.Close()
	}
}
