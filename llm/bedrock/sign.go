package bedrock

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding"
	"encoding/hex"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"

	"github.com/tau/tau/llm/internal/wire"
)

type signer struct {
	key         string
	credentials func(context.Context) (Credentials, error)
	region      string
	latest      atomic.Pointer[hashed]
}

// hashed is a body, with the state of its hash after the first few pieces.
type hashed struct {
	pieces [][]byte
	count  int
	state  []byte
}

func (s *signer) Authorize(r *http.Request, b *wire.Body) error {
	if s.key != "" {
		r.Header.Set("Authorization", "Bearer "+s.key)
		return nil
	}
	if s.credentials == nil {
		return errors.New("there is neither an API key nor an AWS access key")
	}
	c, err := s.credentials(r.Context())
	if err != nil {
		return err
	}
	sum, err := s.hash(b.Pieces())
	if err != nil {
		return err
	}
	key := aws.Credentials{AccessKeyID: c.AccessKeyID, SecretAccessKey: c.SecretAccessKey, SessionToken: c.SessionToken}
	return v4.NewSigner().SignHTTP(r.Context(), key, r, sum, "bedrock", s.region, time.Now())
}

// hash returns the SHA-256 of a body. What two requests in a row shared, the
// third most likely shares too, so a turn hashes little more than what is new.
func (s *signer) hash(pieces [][]byte) (string, error) {
	h, done, shared := sha256.New(), 0, 0
	if last := s.latest.Load(); last != nil {
		for shared < min(len(pieces), len(last.pieces)) && bytes.Equal(pieces[shared], last.pieces[shared]) {
			shared++
		}
		if last.count <= shared && h.(encoding.BinaryUnmarshaler).UnmarshalBinary(last.state) == nil {
			done = last.count
		}
	}
	for _, p := range pieces[done:shared] {
		h.Write(p)
	}
	state, err := h.(encoding.BinaryMarshaler).MarshalBinary()
	if err != nil {
		return "", err
	}
	s.latest.Store(&hashed{pieces, shared, state})
	for _, p := range pieces[shared:] {
		h.Write(p)
	}
	return hex.EncodeToString(h.Sum(nil)), nil
}
