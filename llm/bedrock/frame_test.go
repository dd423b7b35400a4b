package bedrock

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"slices"
	"testing"
	"testing/iotest"

	"github.com/tau/tau/llm/internal/wire"
)

// FuzzFrames gives its frames true checksums, so that it reaches what is behind them.
func FuzzFrames(f *testing.F) {
	const delta = "\x0b:event-type\x07\x00\x11contentBlockDelta"
	f.Add(uint32(len(delta)), delta+`{"delta":{"text":"a","toolUse":{"input":"b"},"reasoningContent":{"signature":"c"}}}`)
	f.Add(uint32(1<<32-1), "")
	f.Fuzz(func(t *testing.T, headers uint32, rest string) {
		b := binary.BigEndian.AppendUint32(nil, uint32(len(rest)+preludeSize+checksumSize))
		b = binary.BigEndian.AppendUint32(b, headers)
		b = append(binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)), rest...)
		b = bytes.Repeat(binary.BigEndian.AppendUint32(b, crc32.ChecksumIEEE(b)), 2)

		var whole, slow []frame
		err1 := frames(bytes.NewReader(b), func(f frame) error { whole = append(whole, f); return nil })
		err2 := frames(iotest.OneByteReader(bytes.NewReader(b)), func(f frame) error { slow = append(slow, f); return nil })
		if (err1 == nil) != (err2 == nil) || !slices.Equal(whole, slow) {
			t.Errorf("read at once: %v, %v; by the byte: %v, %v", whole, err1, slow, err2)
		}
		if err := new(api).Decode(bytes.NewReader(b), new(wire.Answer)); err == nil && err1 != nil {
			t.Errorf("decoding hid %v", err1)
		}
	})
}
